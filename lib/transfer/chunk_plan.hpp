#pragma once

#include <algorithm>
#include <bit>

#include "base/units.hpp"
#include "transfer/marks.hpp"

namespace warmpool::transfer {

// How a staged copy is cut up. Its runs, laid end to end, are cut into chunks, which take turns in
// the slots of one pinned block. The device moves a chunk at a time, and a thread a slice.
struct ChunkPlan {
  static constexpr Bytes kLargest = 16 * kMiB;
  static constexpr Bytes kSmallest = kMiB;
  static constexpr std::size_t kMostSlots = Marks::kCount;

  // `most` is a power of two, from kSmallest to kLargest.
  constexpr ChunkPlan(Bytes its_total, Bytes most)
      : total(its_total),
        chunk(std::clamp(std::bit_floor(total / kFewestChunks), kSmallest / kFewestSlots,
                         most / kFewestSlots)),
        slice(std::min(chunk / kFewestSlices, kLargestSlice)),
        chunks((total + chunk - 1) / chunk),
        slots(std::min({chunks, most / chunk, kMostSlots})) {}

  // The size of the pinned block. There are few sizes, so that one copy's block serves the next.
  [[nodiscard]] constexpr Bytes bytes() const {
    return std::bit_ceil(std::min(total, slots * chunk));
  }

  [[nodiscard]] constexpr std::size_t slot_of(std::size_t index) const { return index % slots; }
  [[nodiscard]] constexpr Bytes begin_of(std::size_t index) const {
    return std::min(index * chunk, total);
  }
  [[nodiscard]] constexpr Bytes end_of(std::size_t index) const { return begin_of(index + 1); }
  // Where in the block the copy's byte at `offset` is staged.
  [[nodiscard]] constexpr Bytes place_of(Bytes offset) const { return offset % (slots * chunk); }

  Bytes total;
  Bytes chunk;
  Bytes slice;
  std::size_t chunks;
  std::size_t slots;

 private:
  // One chunk's transfer overlaps nothing, so it should be a small part of the whole.
  static constexpr std::size_t kFewestChunks = 8;
  // Two slots are for the threads and two for the device, so that neither idles while the caller
  // moves on to the next chunk.
  static constexpr std::size_t kFewestSlots = 4;
  static constexpr std::size_t kFewestSlices = 8;
  // The caller copies slices too, and cannot feed the device meanwhile.
  static constexpr Bytes kLargestSlice = 256 * kKiB;
};

}  // namespace warmpool::transfer
