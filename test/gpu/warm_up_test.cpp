// What is left to do after a warm-up. How long anything takes is the benchmark's business.
#include <gmock/gmock.h>

#include <future>
#include <set>
#include <string>
#include <vector>

#include "gpu/cold_kernels.hpp"
#include "gpu/fixture.hpp"
#include "gpu/host_pattern.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool::gpu {
namespace {

using testing::Contains;
using testing::ElementsAre;

using WarmingUp = BackingTest;

// Sends a small and a large pinned block to the device, and waits for the stream.
void run_frame(Pool& pool, Stream stream, Seed seed) {
  for (const std::size_t bytes : kSizes) {
    PinnedBuffer<char> host(bytes, stream, pool);
    Buffer<char> device(bytes, stream, pool);
    fill_on_host({host.data(), bytes}, seed);
    send_and_verify({host.data(), bytes}, device.data(), seed, stream.handle());
  }
  CUDA_OK(cudaStreamSynchronize(stream.handle()));
}

void run_frames(Pool& pool, Stream stream) {
  for (Seed seed = 0; seed < 20; ++seed) run_frame(pool, stream, seed);
}

// Pinned blocks have a spare, since a freed one is not reused until its stream is seen to finish.
WarmUp plan_for(std::size_t streams) {
  WarmUp plan;
  plan.streams = streams;
  for (const std::size_t bytes : kSizes) {
    plan.device_blocks.push_back({bytes, streams});
    plan.pinned_blocks.push_back({bytes, 2 * streams});
  }
  return plan;
}

std::uint64_t growth(const Pool& pool) {
  return pool.stats().driver_allocations_since_warm_up +
         pool.pinned_stats().driver_allocations_since_warm_up;
}

std::vector<std::string> steps_of(const WarmUpReport& report) {
  std::vector<std::string> names;
  names.reserve(report.steps.size());
  for (const WarmUpStep& step : report.steps) names.push_back(step.name);
  return names;
}

TEST_P(WarmingUp, NewThreadsRunFramesWithNoDriverAllocation) {
  Pool pool(settings());
  pool.warm_up(plan_for(3));
  std::vector<std::future<void>> threads(3);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::async(std::launch::async, [&, i] {
      pool.warm_up_thread();
      run_frames(pool, pool.ready_stream(i));
    });
  }
  for (std::future<void>& thread : threads) thread.get();
  EXPECT_EQ(growth(pool), 0U);
}

TEST_P(WarmingUp, GrowthAfterwardsIsCounted) {
  Pool pool(settings());
  pool.warm_up(plan_for(1));
  (void)pool.allocate(256 * kMiB);
  (void)pool.allocate_pinned(256 * kMiB);
  EXPECT_GT(pool.stats().driver_allocations_since_warm_up, 0U);
  EXPECT_GT(pool.pinned_stats().driver_allocations_since_warm_up, 0U);
}

TEST_P(WarmingUp, FirstLaunchOfNamedKernelsDoesNotWaitForTheDevice) {
  Pool pool(settings());
  EXPECT_THAT(steps_of(pool.warm_up({.streams = 1, .kernels = name_cold_kernels()})),
              Contains("kernels"));
  auto* word = static_cast<int*>(pool.allocate_pinned(sizeof(int)));
  cudaStream_t ready = pool.ready_stream(0).handle();
  Gate gate;
  gate.hold(stream());
  launch_cold_kernels(word, ready);
  CUDA_OK(cudaStreamSynchronize(ready));
  EXPECT_TRUE(gate.open());
  EXPECT_EQ(*word, 42);
}

TEST_P(WarmingUp, DummyFrameRunsOnceAndItsMemoryServesTheRealOnes) {
  Pool pool(settings());
  int calls = 0;
  pool.warm_up({.streams = 1, .dummy_frame = [&] {
                  ++calls;
                  run_frame(pool, pool.ready_stream(0), 1);
                }});
  EXPECT_EQ(calls, 1);
  run_frames(pool, pool.ready_stream(0));
  EXPECT_EQ(growth(pool), 0U);
}

TEST_P(WarmingUp, PoolIsUsableWhileEveryStepRunsInTheBackground) {
  Pool pool(settings());
  WarmUp plan = plan_for(2);
  plan.copies = true;
  plan.kernels = name_cold_kernels();
  plan.dummy_frame = [&] { run_frame(pool, pool.ready_stream(1), 1); };
  std::future<WarmUpReport> report = pool.warm_up_in_background(plan);
  run_frames(pool, stream());
  EXPECT_THAT(steps_of(report.get()),
              ElementsAre("context", "streams", "device memory", "pinned memory", "events",
                          "copies", "kernels", "dummy frame", "thread"));
  run_frames(pool, pool.ready_stream(0));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_P(WarmingUp, ReadyStreamsAreDistinctNonBlockingAndStayTheSame) {
  Pool pool(settings());
  pool.warm_up({.streams = 4});
  std::set<cudaStream_t> handles;
  for (std::size_t i = 0; i < 5; ++i) {  // The last is made on demand.
    cudaStream_t handle = pool.ready_stream(i).handle();
    unsigned flags = 0;
    CUDA_OK(cudaStreamGetFlags(handle, &flags));
    EXPECT_EQ(flags, unsigned{cudaStreamNonBlocking});
    EXPECT_EQ(pool.ready_stream(i).handle(), handle);
    run_frame(pool, pool.ready_stream(i), i);
    handles.insert(handle);
  }
  EXPECT_EQ(handles.size(), 5U);
}

TEST_P(WarmingUp, ProfileOfOneRunCoversTheNext) {
  const ScratchFolder folder;
  const std::string path = folder.path() / "frames.profile";
  {
    Pool first(settings());
    EXPECT_FALSE(first.warm_up({.profile = path}).used_profile);
    run_frames(first, first.ready_stream(0));
    EXPECT_GT(growth(first), 0U);
    first.save_profile(path);
  }
  Pool second(settings());
  EXPECT_TRUE(second.warm_up({.profile = path}).used_profile);
  run_frames(second, second.ready_stream(0));
  EXPECT_EQ(growth(second), 0U);
}

ON_BOTH_BACKINGS(WarmingUp);

}  // namespace
}  // namespace warmpool::gpu
