// What every test here starts from: a GPU with the kernels loaded, and a stream.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "gpu/kernels.hpp"
#include "gpu/runtime.hpp"
#include "warmpool/warmpool.hpp"

namespace warmpool::gpu {

// Skips without a GPU. Fails if any `verify` of the test found a wrong word.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

 private:
  OwnedStream stream_;
};

class BackingTest : public GpuTest, public testing::WithParamInterface<Backing> {
 protected:
  [[nodiscard]] static Settings settings();
  [[nodiscard]] static std::string backing_variable();
};

inline constexpr std::size_t kSizes[] = {4 * kKiB, 10 * kMiB};

std::string name_of(Backing backing);

#define ON_BOTH_BACKINGS(Suite)                                                         \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values(Backing::mapped, Backing::whole), \
                           [](const auto& each) { return name_of(each.param); })

inline Block take(Pool& pool, std::size_t bytes, Stream stream) {
  return {pool.allocate(bytes, stream), bytes};
}

bool overlap(Block a, Block b);

// Polls for up to five seconds.
bool eventually(const std::function<bool()>& condition);

// Trims repeatedly, because the driver reports the end of a graph on a thread of its own.
testing::AssertionResult gives_everything_back(Pool& pool);

}  // namespace warmpool::gpu
