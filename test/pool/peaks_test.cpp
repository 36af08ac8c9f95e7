// The peak of live bytes, which no single counter holds.
#include <condition_variable>
#include <random>

#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

using PeakLive = PoolTest;

// Runs `step` on each of its threads in an order that `next` chooses, one call at a time.
void take_turns(unsigned threads, int steps, const std::function<unsigned()>& next,
                const std::function<void(unsigned)>& step) {
  std::mutex mutex;
  std::condition_variable changed;
  unsigned turn = 0;
  std::vector<std::future<void>> all;
  for (unsigned own = 0; own < threads; ++own) {
    all.push_back(start([&, own] {
      for (std::unique_lock lock(mutex);; --steps) {
        changed.wait(lock, [&] { return turn == own || steps == 0; });
        if (steps == 0) break;
        step(own);
        turn = next();
        changed.notify_all();
      }
    }));
  }
  for (std::future<void>& thread : all) thread.get();
}

TEST_F(PeakLive, IsRightToOnePercentAndOneBlockAThreadWhenEveryCallHits) {
  constexpr unsigned kThreads = 3;
  constexpr Bytes kLargest = 16 * kKiB;
  for (unsigned seed = 0; seed < 8; ++seed) {
    destroy_pool();
    pool().warm_up({64 * kMiB});
    std::mt19937 random(seed);
    std::vector<std::pair<void*, Bytes>> blocks;
    Bytes live = 0;
    Bytes peak = 0;
    unsigned thread = 0;
    bool rising = true;
    const auto next = [&] {
      if (random() % 100 == 0) thread = static_cast<unsigned>(random() % kThreads);
      if (random() % 200 == 0) rising = !rising;
      return thread;
    };
    take_turns(kThreads, 3000, next, [&](unsigned /*own*/) {
      if (rising || blocks.empty()) {
        const Bytes size = kLargest >> (random() % 4);
        blocks.emplace_back(pool().allocate(size, stream), size);
        peak = std::max(peak, live += size);
      } else {
        pool().deallocate(blocks.back().first, stream);
        live -= blocks.back().second;
        blocks.pop_back();
      }
    });
    const Bytes reported = pool().stats().peak_live_bytes;
    EXPECT_LE(reported, peak) << "seed " << seed;
    EXPECT_GE(reported + reported / 100 + kThreads * kLargest, peak) << "seed " << seed;
  }
}

TEST_F(PeakLive, TheTwoKindsOfPinnedMemoryHaveOnePeak) {
  for (const unsigned flags : {0U, unsigned{CU_MEMHOSTALLOC_WRITECOMBINED}}) {
    pool().deallocate_pinned(pool().allocate_pinned(8 * kMiB, flags));
    pool().trim_pinned();
  }
  EXPECT_EQ(pool().pinned_stats().peak_live_bytes, 8 * kMiB);
  EXPECT_EQ(pool().pinned_stats().peak_reserved_bytes, 8 * kMiB);

  void* plain = pool().allocate_pinned(8 * kMiB);
  pool().deallocate_pinned(pool().allocate_pinned(8 * kMiB, CU_MEMHOSTALLOC_WRITECOMBINED));
  pool().deallocate_pinned(plain);
  EXPECT_EQ(pool().pinned_stats().peak_live_bytes, 16 * kMiB);
  EXPECT_EQ(pool().pinned_stats().peak_reserved_bytes, 16 * kMiB);
}

}  // namespace
}  // namespace warmpool
