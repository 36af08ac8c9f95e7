#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>

#include "base/units.hpp"

namespace warmpool {

// A stream's frees are numbered by the fence that will cover them. Each fence closes an epoch.
enum class Epoch : std::uint64_t { finished = 0, first = 1, last = UINT64_MAX };

constexpr Epoch next(Epoch epoch) { return Epoch{static_cast<std::uint64_t>(epoch) + 1}; }

// A run of free memory, with when it was freed.
//
// Note [Recent part]: a merged span keeps the later epoch, but only for the part that covers that
// epoch's frees. Otherwise one small free beside gigabytes of finished memory would make them all
// unfenced again, and every such free would need a fence.
struct Span {
  Extent extent;
  Extent recent;                    // Inside `extent`, and never empty.
  Epoch latest = Epoch::finished;   // Covers `recent`.
  Epoch earlier = Epoch::finished;  // Covers the rest.

  static constexpr Span freed(Extent where, Epoch epoch) { return {where, where, epoch}; }
  static constexpr Span finished(Extent where) { return freed(where, Epoch::finished); }

  // `where` is inside this span.
  [[nodiscard]] constexpr Span part(Extent where) const {
    const Extent overlap = recent.overlap(where);
    return overlap ? Span{where, overlap, latest, earlier} : freed(where, earlier);
  }

  // The parts that are finished once `epoch` is, the higher first. Either may be empty.
  [[nodiscard]] constexpr std::array<Extent, 2> finished_by(Epoch epoch) const {
    if (latest <= epoch) return {extent};
    if (earlier > epoch) return {};
    return {Extent::between(recent.end(), extent.end()),
            Extent::between(extent.begin, recent.begin)};
  }

  constexpr void drop_front(Bytes size) {
    assert(size < extent.size);
    extent = {extent.begin + size, extent.size - size};
    const Address recent_end = recent.end();
    if (recent_end <= extent.begin) [[unlikely]] {
      *this = freed(extent, earlier);
    } else {
      recent.begin = std::max(recent.begin, extent.begin);
      recent.size = recent_end - recent.begin;
    }
  }

  static constexpr Span merged(const Span& low, const Span& high) {
    assert(low.extent.end() == high.extent.begin);
    const Extent both{low.extent.begin, low.extent.size + high.extent.size};
    if (low.latest == high.latest) {
      return {both, Extent{low.recent.begin, high.recent.end() - low.recent.begin}, low.latest,
              std::max(low.earlier, high.earlier)};
    }
    const Span& newer = low.latest > high.latest ? low : high;
    return {both, newer.recent, newer.latest,
            std::max(newer.earlier, std::min(low.latest, high.latest))};
  }
};

// The epoch that frees now fall in, and how many free bytes are in that epoch. A stream's heaps
// share one.
struct OpenEpoch {
  Epoch epoch = Epoch::first;
  Bytes bytes = 0;
};

}  // namespace warmpool
