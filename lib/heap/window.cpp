#include "heap/window.hpp"

#include <algorithm>
#include <span>

namespace warmpool {
namespace {

// Adjacent pieces, with the vacant bytes before each.
class Run {
 public:
  explicit Run(std::span<const Piece> pieces) : pieces_(pieces) {
    Bytes vacant = 0;
    before_.reserve(pieces.size());
    for (const Piece& piece : pieces) {
      before_.push_back(vacant);
      if (piece.kind == Piece::Kind::vacant) vacant += piece.extent.size;
    }
  }

  [[nodiscard]] Bytes vacant_in(Extent extent) const {
    return vacant_below(extent.end()) - vacant_below(extent.begin);
  }

 private:
  [[nodiscard]] Bytes vacant_below(Address address) const {
    const auto above =
        std::partition_point(pieces_.begin(), pieces_.end(),
                             [&](const Piece& piece) { return piece.extent.begin < address; });
    if (above == pieces_.begin()) return 0;
    const auto index = static_cast<std::size_t>(above - pieces_.begin()) - 1;
    const Piece& piece = pieces_[index];
    if (piece.kind != Piece::Kind::vacant) return before_[index];
    return before_[index] + std::min(piece.extent.size, address - piece.extent.begin);
  }

  std::span<const Piece> pieces_;
  std::vector<Bytes> before_;
};

// A cheapest window begins or ends at the edge of a piece.
void search_run(std::span<const Piece> pieces, Bytes size, Bytes page, Window& best) {
  const Extent all = Extent::between(pieces.front().extent.begin, pieces.back().extent.end());
  if (all.size < size) return;
  const Run run(pieces);
  const auto consider = [&](Address begin) {
    const Extent extent{begin, size};
    const Bytes vacant = run.vacant_in(extent.outer(page));
    if (!best.extent || vacant < best.vacant ||
        (vacant == best.vacant && begin < best.extent.begin)) {
      best = {extent, vacant};
    }
  };
  for (const Piece& piece : pieces) {
    if (all.end() - piece.extent.begin >= size) consider(piece.extent.begin);
    if (piece.extent.end() - all.begin >= size) consider(piece.extent.end() - size);
  }
}

}  // namespace

Window cheapest_window(std::vector<Piece>& pieces, Bytes size, Bytes page) {
  std::sort(pieces.begin(), pieces.end(),
            [](const Piece& a, const Piece& b) { return a.extent.begin < b.extent.begin; });
  const auto same = [](const Piece& a, const Piece& b) { return a.extent == b.extent; };
  pieces.erase(std::unique(pieces.begin(), pieces.end(), same), pieces.end());
  Window best;
  for (std::size_t first = 0, end = 0; first < pieces.size(); first = end) {
    end = first + 1;
    while (end < pieces.size() && pieces[end].extent.begin == pieces[end - 1].extent.end()) ++end;
    search_run({pieces.data() + first, end - first}, size, page, best);
  }
  return best;
}

}  // namespace warmpool
