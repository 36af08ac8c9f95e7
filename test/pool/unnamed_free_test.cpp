// The frees of Python's arrays, whose streams may be gone. See Note [Unnamed frees].
#include "api/local_pool.hpp"
#include "pool/fixture.hpp"

namespace warmpool {
namespace {

class UnnamedFrees : public BackingTest {
 protected:
  static constexpr Bytes kSize = 32 * kMiB;
  static constexpr Bytes kBound = 2 * kSize + 256 * kMiB;

  detail::KindPool& memory() { return detail::LocalPool::of(pool()).device_memory(); }

  // A block of `stream` that `borrower` uses last.
  void* lent_block(CUstream borrower) {
    void* block = pool().allocate(kSize, stream);
    EXPECT_OK(cuStreamSynchronize(stream));
    memory().lend(block, borrower);
    sim::use(borrower, block, kSize);
    return block;
  }
};
ON_BOTH_BACKINGS(UnnamedFrees);

TEST_P(UnnamedFrees, ALentBlockIsNotReusedWhileADestroyedBorrowerWorksOnIt) {
  CUstream borrower = nullptr;
  EXPECT_OK(cuStreamCreate(&borrower, CU_STREAM_NON_BLOCKING));
  void* block = lent_block(borrower);
  EXPECT_OK(cuStreamDestroy(borrower));
  pool().deallocate(block, stream);
  EXPECT_OK(cuStreamSynchronize(stream));
  EXPECT_NE(busy_block(kSize, stream), block);
}

TEST_P(UnnamedFrees, TheNextLoanFencesTheBorrowerSoALoopNeverWaitsForTheDevice) {
  const std::uint64_t waits = pool().stats().context_waits;
  for (int turn = 0; turn < 100; ++turn) {
    pool().deallocate(lent_block(other), stream);
    EXPECT_OK(cuStreamSynchronize(other));
  }
  EXPECT_EQ(pool().stats().context_waits, waits);
  EXPECT_LE(pool().stats().peak_reserved_bytes, 4 * kSize);
}

TEST_P(UnnamedFrees, BorrowersThatNeverComeBackDoNotTakeThePoolPastItsBound) {
  for (int turn = 0; turn < 100; ++turn) {
    CUstream borrower = nullptr;
    EXPECT_OK(cuStreamCreate(&borrower, CU_STREAM_NON_BLOCKING));
    void* block = lent_block(borrower);
    EXPECT_OK(cuStreamDestroy(borrower));
    pool().deallocate(block, stream);
  }
  EXPECT_LE(pool().stats().peak_reserved_bytes, kBound);
}

TEST_P(UnnamedFrees, ALastingBlockKeepsFewOfItsBorrowersAndStillWaitsForAll) {
  void* block = pool().allocate(kSize, stream);
  for (Bytes turn = 0; turn < 1000; ++turn) {
    CUstream borrower = nullptr;
    EXPECT_OK(cuStreamCreate(&borrower, CU_STREAM_NON_BLOCKING));
    memory().lend(block, borrower);
    sim::use(borrower, static_cast<char*>(block) + turn * kUnit, kUnit);
    EXPECT_OK(cuStreamDestroy(borrower));
  }
  EXPECT_LE(pool().stats().streams, 100U);
  pool().deallocate(block, stream);
  EXPECT_NE(busy_block(kSize, stream), block);
}

TEST_P(UnnamedFrees, ALoanToTheBlocksOwnStreamDoesNotDelayItsReuse) {
  void* block = lent_block(stream);
  pool().deallocate(block, stream);
  EXPECT_EQ(busy_block(kSize, stream), block);
}

TEST_P(UnnamedFrees, OnlyTheBlocksOwnStreamReusesItAtOnce) {
  void* block = busy_block(kSize, stream);
  memory().deallocate_on_own_stream(block);
  EXPECT_NE(busy_block(kSize, other), block);
  EXPECT_EQ(busy_block(kSize, stream), block);
  EXPECT_EQ(pool().stats().context_waits, 0U);
}

TEST_P(UnnamedFrees, StreamsThatEndBeforeTheirBlocksKeepToTheBoundAndPassNothingOnEarly) {
  for (int turn = 0; turn < 200; ++turn) {
    CUstream brief = nullptr;
    EXPECT_OK(cuStreamCreate(&brief, CU_STREAM_NON_BLOCKING));
    void* block = busy_block(kSize, brief);
    EXPECT_OK(cuStreamDestroy(brief));
    memory().deallocate_on_own_stream(block);
  }
  EXPECT_LE(pool().stats().peak_reserved_bytes, kBound);
}

TEST_P(UnnamedFrees, BlocksWithoutAStreamKeepToTheAmpleSize) {
  for (int turn = 0; turn < 100; ++turn) {
    void* block = pool().allocate(kSize);
    sim::use(turn % 2 == 0 ? stream : other, block, kSize);
    memory().deallocate_behind_all(block);
  }
  EXPECT_LE(pool().stats().peak_reserved_bytes, kSize * 3 / 2 + 96 * kMiB);
  EXPECT_LE(pool().stats().context_waits, 25U);
}

}  // namespace
}  // namespace warmpool
