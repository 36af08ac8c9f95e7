// A pool on a fresh simulated machine. A test fails if it leaves a violation or an inconsistent
// heap, or if the pool's destruction leaves anything with the driver.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/local_pool.hpp"
#include "sim/fixture.hpp"
#include "warmpool/warmpool.hpp"

#define EXPECT_REFUSED(call, text) \
  EXPECT_THAT([&] { static_cast<void>(call); }, testing::ThrowsMessage<Error>(HasSubstr(text)))
#define EXPECT_OUT_OF_MEMORY(call, text)        \
  EXPECT_THAT([&] { static_cast<void>(call); }, \
              testing::ThrowsMessage<OutOfMemory>(HasSubstr(text)))

#define ON_BOTH_BACKINGS(suite)                                                       \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(Backing::mapped, Backing::whole), \
                           [](const auto& each) { return name_of(each.param); })

namespace warmpool {

using sim::take_violations;
using testing::HasSubstr;

// One of each zone.
inline constexpr std::array<Bytes, 4> kSizes = {512, 16 * kKiB, 256 * kKiB, 16 * kMiB};
inline constexpr std::array kCaptureModes = {CU_STREAM_CAPTURE_MODE_GLOBAL,
                                             CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                                             CU_STREAM_CAPTURE_MODE_RELAXED};

inline std::string name_of(Backing backing) {
  return backing == Backing::mapped ? "mapped" : "whole";
}

class PoolTest : public sim::Simulated {
 public:
  using Simulated::new_stream;
  using Simulated::order;

 protected:
  PoolTest() {
    settings.driver = "sim";
    settings.log_level = LogLevel::error;
    // Tests count the driver's calls, and make them fail.
    settings.publish = false;
    settings.snapshot_on_oom = "off";
  }

  void SetUp() override { boot({}); }
  void TearDown() override {
    sim::stop_failing();
    close();
  }

  // The streams of an earlier machine are gone.
  void boot(const sim::Machine& machine) {
    pool_.reset();
    Simulated::boot(machine);
    stream = new_stream();
    other = new_stream();
  }

  // Made on first use, from `settings` and `embedding`.
  Pool& pool() {
    if (!pool_) pool_ = detail::LocalPool::wrap(detail::LocalPool::create(0, settings, embedding));
    return *pool_;
  }

  void verify() {
    if (!pool_) return;
    for (detail::KindPool& kind : detail::LocalPool::of(*pool_).pools) {
      Arena* arena = kind.arenas().latest();
      if (arena == nullptr) continue;
      EXPECT_NO_THROW(arena->tiers.verify());
    }
  }

  void destroy_pool() { pool_.reset(); }

  void close() {
    // A background thread may be in the pool.
    if (!settings.idle_release && settings.headroom.bytes_of(kGiB) == 0) verify();
    destroy_pool();
    for (const int device : {0, 1}) {
      const sim::Resources left = sim::resources(device);
      EXPECT_EQ(left.device_bytes, 0U);
      EXPECT_EQ(left.reserved_bytes, 0U);
      EXPECT_EQ(left.pinned_bytes, 0U);
      EXPECT_EQ(left.managed_bytes, 0U);
      EXPECT_EQ(left.mappings, 0U);
      EXPECT_EQ(left.events, 0U);
    }
    EXPECT_NO_VIOLATION();
  }

  // A block with work pending on all of it.
  void* busy_block(Bytes bytes, Stream on) {
    void* block = pool().allocate(bytes, on);
    sim::use(on.handle(), block, bytes);
    return block;
  }

  // Returns where the block was. Its work is still pending.
  void* use_and_free(Bytes bytes, Stream on) {
    void* block = busy_block(bytes, on);
    pool().deallocate(block, on);
    return block;
  }

  // A pinned block that the host has written, with a copy from it pending.
  void* busy_pinned_block(Bytes bytes, Stream on, unsigned flags = 0) {
    void* block = pool().allocate_pinned(bytes, flags);
    sim::host_use(block, bytes);
    sim::use(on.handle(), block, bytes);
    return block;
  }

  void* use_and_free_pinned(Bytes bytes, Stream on, unsigned flags = 0) {
    void* block = busy_pinned_block(bytes, on, flags);
    pool().deallocate_pinned(block, on);
    return block;
  }

  // A new stream fences each free. After this it has a lease, and its frees stay unfenced.
  void earn_lease(Stream on, Bytes bytes = 512) {
    for (int i = 0; i < 200; ++i) use_and_free(bytes, on);
  }

  // Simulated work otherwise stays pending for hundreds of polls.
  static void finish_work_when_polled() { sim::on_call("cuEventQuery", sim::finish_all); }

  Settings settings;
  std::optional<Embedding> embedding;
  void reset_device() {
    EXPECT_OK(cuDevicePrimaryCtxReset(0));
    enter_device(0);
    stream = new_stream();
    other = new_stream();
  }

  CUstream stream = nullptr;
  CUstream other = nullptr;

 private:
  std::unique_ptr<Pool> pool_;
};

class BackingTest : public PoolTest, public testing::WithParamInterface<Backing> {
 protected:
  BackingTest() { settings.backing = GetParam(); }
  static bool is_mapped() { return GetParam() == Backing::mapped; }
};

}  // namespace warmpool
