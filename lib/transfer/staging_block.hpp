#pragma once

#include "pool/kind_pool.hpp"
#include "transfer/chunk_plan.hpp"

namespace warmpool::transfer {

// The pinned block of one staged copy, borrowed from the pool. Getting it waits for no stream but
// the copy's own.
class StagingBlock {
 public:
  // `never` is for a caller that has just caught up with the stream.
  enum class Waits { if_short, never };

  StagingBlock(detail::KindPool& pinned, Bytes total, Marks& marks, Waits waits = Waits::if_short);
  StagingBlock(const StagingBlock&) = delete;
  StagingBlock& operator=(const StagingBlock&) = delete;
  // Frees it in the stream's order.
  ~StagingBlock();

  // Null if not even the smallest block could be had.
  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] const ChunkPlan& plan() const noexcept { return plan_; }

 private:
  bool borrow(Effort effort) noexcept;

  detail::KindPool& pinned_;
  CUstream stream_;
  ChunkPlan plan_;
  std::byte* data_ = nullptr;
};

}  // namespace warmpool::transfer
