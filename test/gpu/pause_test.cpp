// Pause and resume with real pages, kernels and graphs.
#include <future>
#include <vector>

#include "gpu/fixture.hpp"

namespace warmpool::gpu {
namespace {

class Pausing : public GpuTest {
 protected:
  // The driver's own tables come and go with the pages.
  static constexpr std::size_t kDriversShare = 128 * kMiB;

  static Settings mapped() {
    Settings settings;
    settings.backing = Backing::mapped;
    settings.snapshot_on_oom = "off";
    return settings;
  }

  Block in_region(Pool& pool, std::size_t bytes) const {
    const Region region(name);
    return take(pool, bytes, stream());
  }

  const std::string name = testing::UnitTest::GetInstance()->current_test_info()->name();
};

TEST_F(Pausing, GivesTheDeviceItsMemoryAndKeepsTheContentsOfRunningWork) {
  Pool pool(mapped());
  std::vector<Block> blocks;
  for (const std::size_t bytes : {kKiB, 300 * kKiB, 10 * kMiB + 512, 700 * kMiB, 54 * kMiB, kGiB})
    blocks.push_back(in_region(pool, bytes));
  pool.deallocate(blocks[4].data, stream());
  blocks.erase(blocks.begin() + 4);
  for (const Seed round : {Seed{0}, Seed{100}}) {
    const std::size_t before = device_memory().free;
    delay(50'000, stream());
    for (std::size_t i = 0; i < blocks.size(); ++i) fill(blocks[i], round + i, stream());
    pause(name, Contents::keep);
    EXPECT_GE(device_memory().free + kDriversShare, before + kGiB + 710 * kMiB);

    // Another block overwrites the pages that the region had.
    const Block turn = take(pool, 2 * kGiB, stream());
    fill(turn, 999, stream());
    pool.deallocate(turn.data, stream());
    pool.trim();

    resume(name);
    const OwnedStream other = make_stream();
    for (std::size_t i = 0; i < blocks.size(); ++i) verify(blocks[i], round + i, other.get());
    EXPECT_EQ(take_wrong_words(), 0U);
  }
}

TEST_F(Pausing, AGraphFromBeforeGivesTheSameResultAfterwards) {
  Pool pool(mapped());
  const Region region(name);
  const Block result = take(pool, 10 * kMiB, stream());
  const Executable executable = instantiate(capture(stream(), cudaStreamCaptureModeGlobal, [&] {
    const Block temporary = take(pool, result.bytes, stream());
    fill(temporary, 7, stream());
    copy(temporary, result.data, stream());
    pool.deallocate(temporary.data, stream());
    // A copy's node is checked against the allocations when the graph is instantiated.
    const Block second = take(pool, result.bytes, stream());
    CUDA_OK(cudaMemcpyAsync(second.data, result.data, result.bytes, cudaMemcpyDefault, stream()));
    CUDA_OK(cudaMemsetAsync(result.data, 0, result.bytes, stream()));
    CUDA_OK(cudaMemcpyAsync(result.data, second.data, result.bytes, cudaMemcpyDefault, stream()));
    pool.deallocate(second.data, stream());
  }));
  for (const Contents contents : {Contents::drop, Contents::keep, Contents::drop}) {
    CUDA_OK(cudaGraphLaunch(executable.get(), stream()));
    pause(name, contents);
    EXPECT_EQ(pool.stats().reserved_bytes, 0U);
    resume(name);
    fill(result, 999, stream());
    CUDA_OK(cudaGraphLaunch(executable.get(), stream()));
    verify(result, 7, stream());
    EXPECT_EQ(take_wrong_words(), 0U);
  }
}

TEST_F(Pausing, LeavesACaptureWhole) {
  Pool pool(mapped());
  const Block kept = in_region(pool, 10 * kMiB);
  const Block plain = take(pool, kMiB, stream());
  fill(kept, 1, stream());
  const auto pause_and_resume = [&] {
    pause(name, Contents::keep);
    resume(name);
  };
  for (const unsigned flags : {unsigned{cudaStreamDefault}, unsigned{cudaStreamNonBlocking}}) {
    const OwnedStream captured = make_stream(flags);
    const Graph graph = capture(captured.get(), cudaStreamCaptureModeGlobal, [&] {
      fill(plain, 2 + flags, captured.get());
      pause_and_resume();
      std::async(std::launch::async, pause_and_resume).get();
    });
    const Executable executable = instantiate(graph);
    CUDA_OK(cudaGraphLaunch(executable.get(), stream()));
    verify(plain, 2 + flags, stream());
    verify(kept, 1, stream());
    EXPECT_EQ(take_wrong_words(), 0U);
    pool.trim_pinned();
  }
}

TEST_F(Pausing, AResumeOnAFullDeviceFailsAndThenTakesWhatThePoolHasCached) {
  Pool pool(mapped());
  const Block kept = in_region(pool, 2 * kGiB);
  fill(kept, 3, stream());
  pause(name, Contents::keep);
  const Block in_the_way = take(pool, device_memory().free - kGiB, stream());
  const std::size_t before = device_memory().free;
  EXPECT_THROW(resume(name), OutOfMemory);
  EXPECT_GE(device_memory().free + kDriversShare, before);
  pool.deallocate(in_the_way.data, stream());
  resume(name);
  verify(kept, 3, stream());
  EXPECT_EQ(take_wrong_words(), 0U);
}

}  // namespace
}  // namespace warmpool::gpu
