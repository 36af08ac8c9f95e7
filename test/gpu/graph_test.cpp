// The pool beside a capture, and inside one.
#include <future>

#include "gpu/fixture.hpp"

namespace warmpool::gpu {
namespace {

constexpr cudaStreamCaptureMode kModes[] = {
    cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed};

class Graphs : public BackingTest {
 protected:
  template <typename Work>
  Graph record(const Work& work) {
    return capture(stream(), cudaStreamCaptureModeGlobal, work);
  }

  // Passes a pattern to `result` through a temporary, and returns where that was.
  static Block compute(Pool& pool, Block result, Seed seed, cudaStream_t on) {
    const Block temporary = take(pool, result.bytes, on);
    fill(temporary, seed, on);
    delay(200, on);
    copy(temporary, result.data, on);
    pool.deallocate(temporary.data, on);
    return temporary;
  }

  // Trims, and then launches beside a new block that would take the graph's memory if it could.
  void replay(Pool& pool, const Executable& executable, Block result, Seed seed) {
    constexpr Seed kOther = 999;
    pool.trim();
    const Block bystander = take(pool, result.bytes, stream());
    fill(bystander, kOther, stream());
    for (int launch = 0; launch < 2; ++launch) {
      fill(result, kOther, stream());
      CUDA_OK(cudaGraphLaunch(executable.get(), stream()));
      verify(result, seed, stream());
    }
    verify(bystander, kOther, stream());
    pool.deallocate(bystander.data, stream());
    EXPECT_EQ(take_wrong_words(), 0U);
  }
};

void make_every_kind_of_call(Pool& pool, cudaStream_t side) {
  for (const std::size_t bytes : kSizes) {
    pool.deallocate(pool.allocate(bytes));
    pool.deallocate(pool.allocate(bytes, side), side);
    pool.deallocate(pool.allocate(bytes, cudaStreamLegacy), cudaStreamLegacy);
    const Attachment attached = pool.attach(side);
    const Buffer<char> buffer(bytes, attached);
  }
  EXPECT_EQ(pool.allocate(1024 * kGiB, side, std::nothrow), nullptr);
  pool.trim();
}

TEST_P(Graphs, PoolCallsOnAnyThreadLeaveACaptureWhole) {
  Block result{nullptr, kMiB};
  CUDA_OK(cudaMalloc(&result.data, result.bytes));
  Seed seed = 0;
  for (const cudaStreamCaptureMode mode : kModes) {
    for (const unsigned flags : {unsigned{cudaStreamDefault}, unsigned{cudaStreamNonBlocking}}) {
      SCOPED_TRACE(testing::Message() << "mode " << mode << ", stream flags " << flags);
      const OwnedStream captured = make_stream(flags);
      Pool pool(settings());
      const Graph graph = capture(captured.get(), mode, [&] {
        fill(result, ++seed, captured.get());
        make_every_kind_of_call(pool, stream());
        std::async(std::launch::async, [&] { make_every_kind_of_call(pool, stream()); }).get();
      });
      const Executable executable = instantiate(graph);
      CUDA_OK(cudaGraphLaunch(executable.get(), stream()));
      verify(result, seed, stream());
      EXPECT_EQ(take_wrong_words(), 0U);
    }
  }
  CUDA_OK(cudaFree(result.data));
}

TEST_P(Graphs, TemporariesOutlastATrimAndReturnWithTheLastExecutable) {
  Pool pool(settings());
  for (const cudaStreamCaptureMode mode : kModes) {
    for (const std::size_t bytes : kSizes) {
      SCOPED_TRACE(testing::Message() << "mode " << mode << ", " << bytes << " bytes");
      const Block result = take(pool, bytes, stream());
      Executable executable =
          instantiate(capture(stream(), mode, [&] { compute(pool, result, 1, stream()); }));
      replay(pool, executable, result, 1);
      EXPECT_GE(pool.stats().graph_bytes, bytes);

      executable.reset();
      pool.deallocate(result.data, stream());
      EXPECT_TRUE(gives_everything_back(pool));
      EXPECT_EQ(pool.stats().graph_bytes, 0U);
    }
  }
}

TEST_P(Graphs, CaptureReusesItsOwnTemporaries) {
  Pool pool(settings());
  const Block result = take(pool, 32 * kMiB, stream());
  const Executable executable = instantiate(record([&] {
    for (Seed seed = 1; seed <= 8; ++seed) compute(pool, result, seed, stream());
  }));
  EXPECT_LT(pool.stats().graph_bytes, 2 * result.bytes);
  replay(pool, executable, result, 8);
}

TEST_P(Graphs, ForkedStreamsShareTemporariesOnlyOnceJoined) {
  Pool pool(settings());
  const OwnedStream branch = make_stream();
  for (const std::size_t bytes : kSizes) {
    const Block left = take(pool, bytes, stream());
    const Block right = take(pool, bytes, stream());
    const Executable executable = instantiate(record([&] {
      order(stream(), branch.get());
      const Block on_trunk = compute(pool, left, 1, stream());
      const Block on_branch = compute(pool, right, 2, branch.get());
      EXPECT_FALSE(overlap(on_trunk, on_branch)) << bytes;
      order(branch.get(), stream());
      verify(left, 1, stream());
      verify(right, 2, stream());
      const Block joined = compute(pool, left, 3, stream());
      EXPECT_TRUE(overlap(joined, on_trunk) || overlap(joined, on_branch)) << bytes;
    }));
    replay(pool, executable, left, 3);
  }
}

TEST_P(Graphs, CaptureDoesNotTakeABlockThatItsStreamStillUses) {
  Pool pool(settings());
  for (const std::size_t bytes : kSizes) {
    Gate gate;
    const Block result = take(pool, bytes, stream());
    gate.hold(stream());
    const Block unfinished = compute(pool, result, 1, stream());
    Block temporary;
    const Graph graph = record([&] { temporary = compute(pool, result, 2, stream()); });
    EXPECT_TRUE(gate.open());
    EXPECT_FALSE(overlap(temporary, unfinished)) << bytes;
  }
}

TEST_P(Graphs, BlockAllocatedBeforeACaptureAndFreedInItStaysWithTheGraph) {
  Pool pool(settings());
  for (const std::size_t bytes : kSizes) {
    const Block input = take(pool, bytes, stream());
    const Block result = take(pool, bytes, stream());
    fill(input, 1, stream());
    Executable executable = instantiate(record([&] {
      copy(input, result.data, stream());
      pool.deallocate(input.data, stream());
    }));
    EXPECT_FALSE(pool.owns(input.data));
    replay(pool, executable, result, 1);

    executable.reset();
    pool.deallocate(result.data, stream());
    EXPECT_TRUE(gives_everything_back(pool));
  }
}

TEST_P(Graphs, BlockAllocatedInACaptureAndFreedAfterItStaysWithTheGraph) {
  Pool pool(settings());
  for (const std::size_t bytes : kSizes) {
    const Block result = take(pool, bytes, stream());
    Block output;
    Executable executable = instantiate(record([&] {
      output = take(pool, bytes, stream());
      fill(output, 1, stream());
      copy(output, result.data, stream());
    }));
    pool.deallocate(output.data, stream());
    replay(pool, executable, result, 1);

    executable.reset();
    pool.deallocate(result.data, stream());
    EXPECT_TRUE(gives_everything_back(pool));
  }
}

TEST_P(Graphs, UpdatedExecutableKeepsTheNewGraphsTemporaries) {
  Pool pool(settings());
  const Block result = take(pool, 10 * kMiB, stream());
  Executable executable = instantiate(record([&] { compute(pool, result, 1, stream()); }));
  for (Seed seed = 2; seed <= 4; ++seed) {
    Graph newer = record([&] { compute(pool, result, seed, stream()); });
    cudaGraphExecUpdateResultInfo outcome{};
    CUDA_OK(cudaGraphExecUpdate(executable.get(), newer.get(), &outcome));
    newer.reset();
    replay(pool, executable, result, seed);
  }
  executable.reset();
  pool.deallocate(result.data, stream());
  EXPECT_TRUE(gives_everything_back(pool));
}

TEST_P(Graphs, GroupSharesTemporariesUntilItsLastGraphIsGone) {
  Pool pool(settings());
  const Block result = take(pool, 32 * kMiB, stream());
  const auto member = [&](Seed seed) {
    return instantiate(record([&] {
      pool.share_graph_memory(stream(), GraphGroup{7});
      compute(pool, result, seed, stream());
    }));
  };
  Executable first = member(1);
  Executable second = member(2);
  EXPECT_LT(pool.stats().graph_bytes, 2 * result.bytes);
  replay(pool, first, result, 1);
  replay(pool, second, result, 2);

  first.reset();
  replay(pool, second, result, 2);
  second.reset();
  pool.deallocate(result.data, stream());
  EXPECT_TRUE(gives_everything_back(pool));
}

ON_BOTH_BACKINGS(Graphs);

}  // namespace
}  // namespace warmpool::gpu
