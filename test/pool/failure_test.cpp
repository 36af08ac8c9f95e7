// Each driver call that a script of slow paths makes is failed in turn.
#include <functional>

#include "pool/fixture.hpp"
#include "pool/graph.hpp"
#include "sim/calls/calls.hpp"

namespace warmpool {
namespace {

class Failures : public BackingTest {
 protected:
  Failures() {
    settings.limit = 32 * kMiB;
    settings.log_level = LogLevel::off;
  }

  // A pool call, in which a driver call may fail. The test's own driver calls never do.
  bool attempt(const std::function<void()>& call) {
    in_pool_ = true;
    bool succeeded = true;
    try {
      call();
    } catch (const std::exception& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("warmpool: cannot"));
      EXPECT_TRUE(failed_) << error.what();
      succeeded = false;
    }
    in_pool_ = false;
    return succeeded;
  }

  void* take(Bytes bytes, CUstream on, Bytes alignment = 512) {
    void* block = nullptr;
    if (attempt([&] { block = pool().allocate(bytes, Alignment(alignment), on); })) {
      sim::use(on, block, bytes);
    }
    return block;
  }

  // A free that fails must leave the block live, so that it can be tried again.
  void give(void* block, std::optional<CUstream> on) {
    const auto call = [&] { on ? pool().deallocate(block, *on) : pool().deallocate(block); };
    EXPECT_TRUE(attempt(call) || attempt(call));
  }

  void grow_move_and_trim() {
    attempt([&] { pool().warm_up({4 * kMiB}); });
    std::array<void*, 8> blocks{};
    for (void*& block : blocks) block = take(4 * kMiB, stream);
    for (unsigned i = 0; i < 8; i += 2) give(blocks[i], stream);
    give(take(12 * kMiB, stream), stream);
    give(take(16 * kMiB, other), other);
    give(take(512, other, 4096), std::nullopt);
    for (unsigned i = 1; i < 8; i += 2) give(blocks[i], stream);
    attempt([&] { pool().trim(); });
  }

  void cross_streams_and_devices() {
    CUcontext own = enter_device(0);
    enter_device(1);
    CUstream remote = new_stream();
    void* block = take(2 * kMiB, stream);
    EXPECT_OK(cuCtxSetCurrent(own));
    attempt([&] { pool().record_use(block, remote); });
    if (block != nullptr && attempt([&] { pool().record_use(block, other); })) {
      order(stream, other);
      sim::use(other, block, 2 * kMiB);
    }
    give(block, stream);
    give(take(4096, nullptr), nullptr);
    std::optional<Attachment> attached;
    attempt([&] { attached = pool().attach(stream); });
    give(take(kMiB, stream), stream);
    give(take(32 * kMiB, other), other);
    give(take(kMiB, stream), stream);
    attempt([&] { attached.reset(); });
  }

  void capture_with_a_fork() {
    void* input = take(2 * kMiB, stream);
    const Graph graph(stream, [&] {
      attempt([&] { pool().share_graph_memory(stream, GraphGroup{1}); });
      give(input, stream);
      give(take(4 * kMiB, stream), stream);
      order(stream, other);
      void* forked = take(4 * kMiB, other);
      attempt([&] { pool().record_use(forked, stream); });
      give(forked, other);
      give(take(4 * kMiB, stream), stream);
      order(other, stream);
      give(take(4 * kMiB, stream), stream);
    });
    attempt([&] { pool().trim(); });
    graph.launch(stream);
  }

  void pin_and_warm_up() {
    WarmUp plan{4 * kMiB, 4 * kMiB};
    plan.streams = 1;
    attempt([&] { pool().warm_up(plan); });
    for (const unsigned flags : {0U, 0U, unsigned{CU_MEMHOSTALLOC_WRITECOMBINED}}) {
      for (const bool waits : {false, true}) {
        void* block = nullptr;
        if (!attempt([&] { block = pool().allocate_pinned(3 * kMiB, flags); })) continue;
        sim::host_use(block, 3 * kMiB);
        sim::use(stream, block, 3 * kMiB);
        const auto call = [&] {
          waits ? pool().deallocate_pinned(block) : pool().deallocate_pinned(block, stream);
        };
        EXPECT_TRUE(attempt(call) || attempt(call));
      }
    }
    attempt([&] { pool().trim_pinned(); });
  }

  void admit_a_peer() {
    void* block = take(4 * kMiB, stream);
    attempt([&] { pool().enable_peer_access(1); });
    give(take(4 * kMiB, stream), stream);
    give(block, stream);
    attempt([&] { pool().set_limit(32 * kMiB); });
  }

  void expect_usable_and_nothing_leaked() {
    EXPECT_EQ(pool().stats().live_blocks, 0U);
    EXPECT_NO_THROW(use_and_free(32 * kMiB, stream));
    pool().trim();
    EXPECT_EQ(pool().stats().reserved_bytes, 0U);
    pool().trim_pinned();
    EXPECT_EQ(pool().pinned_stats().reserved_bytes, 0U);
    close();
  }

  // Returns how many calls were failed.
  int sweep(CUresult error, const std::function<void()>& script,
            const std::function<void()>& check) {
    int failures = 0;
    for (const std::string_view name : sim::kCallNames) {
      // These two only undo what the same thread has just done; nothing could make up for them.
      if (name == "cuCtxPopCurrent" || name == "cuThreadExchangeStreamCaptureMode") continue;
      for (int nth = 0; run(std::string(name), nth, error, script); ++nth, ++failures) {
        SCOPED_TRACE(std::string(name) + " number " + std::to_string(nth));
        check();
        if (HasFailure()) return failures;
      }
    }
    return failures;
  }

 private:
  bool run(const std::string& name, int nth, CUresult error, const std::function<void()>& script) {
    SCOPED_TRACE(name + " number " + std::to_string(nth));
    boot({});
    failed_ = false;
    sim::on_call("*", [polls = 0]() mutable {
      if (++polls % 64 == 0) sim::finish_all();
    });
    sim::on_call(name, [this, name, nth, error]() mutable {
      if (!in_pool_ || nth-- != 0) return;
      failed_ = true;
      sim::fail(name, error);
    });
    script();
    return failed_;
  }

  bool in_pool_ = false;
  bool failed_ = false;
};
ON_BOTH_BACKINGS(Failures);

TEST_P(Failures, InGrowthMovesAndTrimLeakNothingAndLeaveThePoolUsable) {
  for (const CUresult error : {CUDA_ERROR_UNKNOWN, CUDA_ERROR_OUT_OF_MEMORY}) {
    EXPECT_GT(
        sweep(
            error, [&] { grow_move_and_trim(); }, [&] { expect_usable_and_nothing_leaked(); }),
        100);
  }
}

TEST_P(Failures, AcrossStreamsAndDevicesLeakNothingAndLeaveThePoolUsable) {
  EXPECT_GT(sweep(
                CUDA_ERROR_UNKNOWN, [&] { cross_streams_and_devices(); },
                [&] { expect_usable_and_nothing_leaked(); }),
            100);
}

TEST_P(Failures, InACaptureLeaveItWholeLeakNothingAndLeaveThePoolUsable) {
  EXPECT_GT(sweep(
                CUDA_ERROR_UNKNOWN, [&] { capture_with_a_fork(); },
                [&] { expect_usable_and_nothing_leaked(); }),
            50);
}

TEST_P(Failures, InPinningAndWarmingUpLeakNothingAndLeaveThePoolUsable) {
  if (!is_mapped()) settings.pinned_limit = 8 * kMiB;
  EXPECT_GT(sweep(
                CUDA_ERROR_UNKNOWN, [&] { pin_and_warm_up(); },
                [&] { expect_usable_and_nothing_leaked(); }),
            100);
}

TEST_P(Failures, InACheckedFreeLeakNothingAndLeaveThePoolUsable) {
  settings.check = true;
  const auto script = [&] {
    give(take(4096, stream), stream);
    give(take(4096, stream), std::nullopt);
  };
  EXPECT_GT(sweep(CUDA_ERROR_UNKNOWN, script, [&] { expect_usable_and_nothing_leaked(); }), 20);
}

TEST_P(Failures, InAWaitThatFindsNoSpareBlockOrTwoLeakNothing) {
  const auto wait = [&] { pool().deallocate(pool().allocate(512)); };
  wait();
  sim::fail("cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY);
  wait();
  sim::fail("cuMemFree", CUDA_ERROR_UNKNOWN);
  EXPECT_NO_THROW(wait());

  // As if another thread had stocked one meanwhile.
  void* second = pool().allocate(512);
  void* first = pool().allocate(512);
  sim::on_call("cuMemAlloc", [&] {
    sim::on_call("cuMemAlloc", {});
    pool().deallocate(second);
    sim::fail("cuMemFree", CUDA_ERROR_UNKNOWN);
  });
  pool().deallocate(first);
  EXPECT_EQ(pool().stats().live_blocks, 0U);
}

TEST_P(Failures, InEnablingPeerAccessLeaveNoContextOnThePeer) {
  const auto check = [&] {
    expect_usable_and_nothing_leaked();
    EXPECT_FALSE(sim::resources(1).context_active);
  };
  EXPECT_GT(sweep(
                CUDA_ERROR_UNKNOWN, [&] { admit_a_peer(); }, check),
            30);
}

TEST_P(Failures, InThePoolsDestructionNeverUnmapBusyMemory) {
  const auto script = [&] {
    busy_block(4 * kMiB, stream);
    use_and_free(4096, other);
    EXPECT_TRUE(attempt([&] { destroy_pool(); }));
  };
  EXPECT_GT(sweep(CUDA_ERROR_UNKNOWN, script, [] { EXPECT_NO_VIOLATION(); }), 5);
}

}  // namespace
}  // namespace warmpool
