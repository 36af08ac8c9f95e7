// A pool, and a region that is named after the test: a region lasts as long as its process.
#pragma once

#include <string>
#include <vector>

#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {

class RegionTest : public PoolTest {
 protected:
  void TearDown() override {
    sim::stop_failing();
    detail::LocalPool::of(pool()).device_memory().visit_arenas([](Arenas& each) {
      Arena* arena = each.latest();
      if (arena == nullptr || arena->footprint().reserved() == 0) return;
      EXPECT_NO_THROW(arena->tiers.verify());
    });
    PoolTest::TearDown();
  }

  // A block of the region, with work pending on all of it.
  void* in_region(Bytes bytes) {
    const Region region(name);
    return busy_block(bytes, stream);
  }

  void* filled_in_region(Bytes bytes, unsigned char value) {
    void* block = in_region(bytes);
    EXPECT_OK(cuMemsetD8Async(device(block), value, bytes, stream));
    return block;
  }

  // Reads on another stream than the one that filled the block.
  bool is_filled(void* block, Bytes bytes, unsigned char value) {
    std::vector<unsigned char> read(bytes);
    EXPECT_OK(cuMemcpyDtoHAsync(read.data(), device(block), bytes, other));
    EXPECT_OK(cuStreamSynchronize(other));
    return read == std::vector<unsigned char>(bytes, value);
  }

  void pause_and_resume(Contents contents) const {
    pause(name, contents);
    resume(name);
  }

  static CUdeviceptr device(void* block) { return number(address_of(block)); }
  static Bytes on_device() { return sim::resources().device_bytes; }

  const std::string name = testing::UnitTest::GetInstance()->current_test_info()->name();
};

}  // namespace warmpool
