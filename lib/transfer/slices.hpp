#pragma once

#include <array>
#include <atomic>

#include "transfer/chunk_plan.hpp"
#include "transfer/route.hpp"
#include "transfer/streaming_copy.hpp"

namespace warmpool::transfer {

// Calls visit(run, offset in it, bytes) for what lies from `begin` to `end` of the runs.
template <typename Visit>
void for_each_part(std::span<const Run> runs, Bytes begin, Bytes end, Visit visit) {
  auto run = std::partition_point(
      runs.begin(), runs.end(), [&](const Run& each) { return each.offset + each.bytes <= begin; });
  for (; begin < end; ++run) {
    const Bytes bytes = std::min(end, run->offset + run->bytes) - begin;
    visit(*run, begin - run->offset, bytes);
    begin += bytes;
  }
}

// The host's share of one staged copy: the bytes to move between the caller's memory and the
// staging block.
class Slices {
 public:
  Slices(Direction direction, std::span<const Run> runs, const ChunkPlan& plan, std::byte* block)
      : direction_(direction), runs_(runs), plan_(plan), block_(block) {}

  // Copies one slice, on any thread. Returns false if every slice of the open chunks is taken.
  bool copy_one(SourceLines lines) noexcept;

  // Lets threads copy a chunk's slices. The copy's caller opens the chunks in order, each once the
  // earlier chunk in its slot is finished.
  void open(std::size_t chunk) noexcept;
  // Copies slices until an open chunk is whole.
  void finish(std::size_t chunk) noexcept;

 private:
  const Direction direction_;
  const std::span<const Run> runs_;
  const ChunkPlan plan_;
  std::byte* const block_;

  // Stored with release by `open`; pairs with `copy_one`.
  alignas(64) std::atomic<Bytes> open_end_ = 0;
  std::atomic<Bytes> taken_end_ = 0;  // Relaxed: it guards no data.
  // The bytes left to copy in each slot's chunk. Lowered with release by `copy_one`; pairs with
  // `finish`.
  alignas(64) std::array<std::atomic<Bytes>, ChunkPlan::kMostSlots> left_{};
};

}  // namespace warmpool::transfer
