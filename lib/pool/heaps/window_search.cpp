#include "pool/heaps/window_search.hpp"

#include <algorithm>

namespace warmpool {
namespace {

constexpr std::size_t kSeedsOfEachKind = 16;
constexpr std::size_t kMostNeighbours = 64;  // On each side of a seed.

}  // namespace

WindowSearch::WindowSearch(const Sources& sources, Bytes size, Bytes step)
    : sources_(sources), size_(size), step_(step) {
  for (const Piece::Kind kind : {Piece::Kind::own, Piece::Kind::shared}) {
    const SpanHeap* heap = kind == Piece::Kind::own ? sources.own : sources.shared;
    if (heap == nullptr) continue;
    std::size_t seeds = 0;
    heap->visit_largest([&](const Span& span) {
      add_with_neighbours({span.extent, kind});
      return ++seeds < kSeedsOfEachKind;
    });
  }
  if (sources.space != nullptr) {
    for (const Extent gap : sources.space->largest_vacant(sources.side, kSeedsOfEachKind)) {
      add_with_neighbours({gap, Piece::Kind::vacant});
    }
  }
  window_ = cheapest_window(pieces_, size, step);
}

void WindowSearch::add_with_neighbours(const Piece& seed) {
  const std::size_t before = pieces_.size();
  pieces_.push_back(seed);
  Bytes total = seed.extent.size;
  for (const Direction direction : {Direction::down, Direction::up}) {
    Piece piece = seed;
    for (Bytes added = 0, count = 0; added < size_ && count < kMostNeighbours; ++count) {
      piece = beside(piece.extent, direction);
      if (!piece.extent) break;
      pieces_.push_back(piece);
      added += piece.extent.size;
      total += piece.extent.size;
    }
  }
  if (total < size_) pieces_.resize(before);
}

Piece WindowSearch::beside(Extent extent, Direction direction) const {
  const bool up = direction == Direction::up;
  for (const Piece::Kind kind : {Piece::Kind::own, Piece::Kind::shared}) {
    const SpanHeap* heap = kind == Piece::Kind::own ? sources_.own : sources_.shared;
    if (heap == nullptr) continue;
    const Span* span = up ? heap->beginning_at(extent.end()) : heap->ending_at(extent.begin);
    if (span != nullptr) return {span->extent, kind};
  }
  if (sources_.space == nullptr) return {};
  const Address next_to_it = up ? extent.end() : extent.begin - 1;
  return {sources_.space->vacant_around(sources_.side, next_to_it), Piece::Kind::vacant};
}

Claim WindowSearch::claim() {
  Claim claim;
  for (const Piece& piece : pieces_) {
    const Extent part = piece.extent.overlap(window_.extent);
    if (!part) continue;
    if (piece.kind == Piece::Kind::vacant) {
      claim.vacant.push_back(part.outer(step_));
    } else {
      SpanHeap* heap = piece.kind == Piece::Kind::own ? sources_.own : sources_.shared;
      claim.spans.push_back(heap->cut(piece.extent.begin, part));
    }
  }
  return claim;
}

}  // namespace warmpool
