// A pool and two streams on the simulated driver, through the public headers alone.
#pragma once

#include <memory>

#include "sim/fixture.hpp"
#include "warmpool/warmpool.hpp"

namespace warmpool {

inline constexpr std::size_t kLarge = std::size_t{16} << 20;

class AdapterTest : public sim::Simulated {
 protected:
  void SetUp() override {
    Simulated::SetUp();
    Settings settings;
    settings.driver = "sim";
    pool = std::make_unique<Pool>(settings);
    stream = new_stream();
    other = new_stream();
  }

  void TearDown() override {
    EXPECT_EQ(pool->stats().live_blocks, 0U);
    EXPECT_EQ(pool->pinned_stats().live_blocks, 0U);
    EXPECT_EQ(pool->managed_stats().live_blocks, 0U);
    pool.reset();
    Simulated::TearDown();
  }

  static bool is_busy(CUstream on) { return cuStreamQuery(on) == CUDA_ERROR_NOT_READY; }

  static bool is_aligned(const void* block, std::size_t alignment) {
    return reinterpret_cast<std::uintptr_t>(block) % alignment == 0;
  }

  std::unique_ptr<Pool> pool;
  CUstream stream = nullptr;
  CUstream other = nullptr;
};

}  // namespace warmpool
