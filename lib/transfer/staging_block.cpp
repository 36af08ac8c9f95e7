#include "transfer/staging_block.hpp"

#include "base/log.hpp"

namespace warmpool::transfer {

StagingBlock::StagingBlock(detail::KindPool& pinned, Bytes total, Marks& marks, Waits waits)
    : pinned_(pinned), stream_(marks.stream()), plan_(total, ChunkPlan::kLargest) {
  if (borrow(Effort::no_growth)) return;
  // The stream's earlier copies may hold what is needed. Without this wait, a caller that is faster
  // than the device would pin memory without end.
  if (waits == Waits::if_short) marks.catch_up();
  while (!borrow(Effort::no_wait) && plan_.bytes() > ChunkPlan::kSmallest) {
    plan_ = ChunkPlan(total, plan_.bytes() / 2);
  }
}

StagingBlock::~StagingBlock() {
  if (data_ == nullptr) return;
  // A free that fails changes nothing, so it can be tried again.
  for (int tries = 0; tries < 2; ++tries) {
    try {
      // Unfenced, the blocks of small copies would pile up in the memory that a large one needs.
      pinned_.deallocate_and_fence(data_, Stream(stream_, false));
      return;
    } catch (...) {
      log::write_current_exception(LogLevel::info);
    }
  }
}

bool StagingBlock::borrow(Effort effort) noexcept {
  try {
    data_ = static_cast<std::byte*>(pinned_.borrow(plan_.bytes(), effort));
  } catch (...) {
    log::write_current_exception(LogLevel::info);  // The driver can still copy by itself.
  }
  return data_ != nullptr;
}

}  // namespace warmpool::transfer
