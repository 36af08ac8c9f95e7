#include "pool/graph/temporaries.hpp"

#include <utility>

namespace warmpool {
namespace {

// How many pieces a search of the runs may look at in vain.
constexpr int kPatience = 64;

std::size_t list_of(Zone zone, std::size_t branch = 0) { return branch * kZones + zone; }

// The extent of a piece or a run.
template <typename Iterator>
Extent extent_of(Iterator entry) {
  return {entry->first, entry->second.size};
}

}  // namespace

std::size_t Temporaries::Piece::list() const { return list_of(zone, branch); }

void Temporaries::put(Extent block, std::size_t branch, Holds holds) {
  const Zone zone = zone_of(block.size);
  add_piece(block.begin, {block.size, zone, branch, std::move(holds)});
  join_runs(block, zone);
}

void Temporaries::merge(Temporaries&& others) {
  for (auto& [begin, piece] : others.pieces_) {
    join_runs({begin, piece.size}, piece.zone);
    add_piece(begin, std::move(piece));
  }
}

Extent Temporaries::find(const Request& request, Fit fit, std::size_t branch,
                         const Usable& usable) {
  set_fit(fit);
  Extent run;
  for (int patience = kPatience; patience > 0;) {
    run = runs_by_zone_.next(list_of(request.zone()), request, run);
    if (!run) return {};
    if (const Extent block = find_in_run(run, request, usable, patience)) return block;
  }
  return find_in_branch(branch, request, usable);
}

std::vector<Holds> Temporaries::take(Extent block) {
  split_at(block.begin);
  split_at(block.end());
  std::vector<Holds> holds;
  auto piece = pieces_.find(block.begin);
  while (piece != pieces_.end() && piece->first < block.end()) {
    holds.push_back(std::move(piece->second.holds));
    piece = remove_piece(piece);
  }
  cut_from_run(block);
  return holds;
}

void Temporaries::release(const std::function<void(Extent, Zone)>& receive) {
  for (auto piece = pieces_.begin(); piece != pieces_.end();) {
    if (piece->second.holds.any_left()) {
      ++piece;
    } else {
      receive(extent_of(piece), piece->second.zone);
      cut_from_run(extent_of(piece));
      piece = remove_piece(piece);
    }
  }
}

void Temporaries::list(std::vector<Extent>& extents) const {
  for (const auto& [begin, piece] : pieces_) extents.push_back({begin, piece.size});
}

// An arena has one fit, so only the first search can change it.
void Temporaries::set_fit(Fit fit) {
  if (fit == fit_) return;
  Temporaries refitted;
  refitted.fit_ = fit;
  refitted.runs_by_zone_ = FitIndex(fit);
  merge(std::exchange(*this, std::move(refitted)));
}

Extent Temporaries::place_in(Extent extent, const Request& request) const {
  return fit_ == Fit::whole ? extent
                            : Extent{round_up(extent.begin, request.alignment), request.size};
}

// Each place is checked from its high end, so that one unusable piece rules out all below it.
Extent Temporaries::find_in_run(Extent run, const Request& request, const Usable& usable,
                                int& patience) const {
  while (patience > 0 && run && fits(fit_, run, request)) {
    const Extent block = place_in(run, request);
    auto piece = std::prev(pieces_.lower_bound(block.end()));
    for (--patience; usable(piece->second.holds); --piece, --patience) {
      if (piece->first <= block.begin) return block;
    }
    run = Extent::between(extent_of(piece).end(), run.end());
  }
  return {};
}

// An unusable piece leaves this index, so that no later search pays for it. Its run still has it.
Extent Temporaries::find_in_branch(std::size_t branch, const Request& request,
                                   const Usable& usable) {
  if (!pieces_by_branch_) {
    pieces_by_branch_.emplace(fit_);
    for (const auto& [begin, piece] : pieces_)
      pieces_by_branch_->insert(piece.list(), {begin, piece.size});
  }
  const std::size_t list = list_of(request.zone(), branch);
  while (const Extent piece = pieces_by_branch_->next(list, request)) {
    if (usable(pieces_.at(piece.begin).holds)) return place_in(piece, request);
    pieces_by_branch_->erase(list, piece);
  }
  return {};
}

void Temporaries::add_piece(Address begin, Piece piece) {
  const auto added = pieces_.emplace(begin, std::move(piece)).first;
  if (pieces_by_branch_) pieces_by_branch_->insert(added->second.list(), extent_of(added));
}

Temporaries::Pieces::iterator Temporaries::remove_piece(Pieces::iterator piece) {
  if (pieces_by_branch_) pieces_by_branch_->erase(piece->second.list(), extent_of(piece));
  return pieces_.erase(piece);
}

void Temporaries::split_at(Address address) {
  const auto low = std::prev(pieces_.upper_bound(address));
  const Extent both = extent_of(low);
  if (both.begin == address || both.end() <= address) return;
  Piece high = low->second;
  high.size = both.end() - address;
  add_piece(address, std::move(high));
  low->second.size = address - both.begin;
  if (!pieces_by_branch_) return;
  pieces_by_branch_->erase(low->second.list(), both);
  pieces_by_branch_->insert(low->second.list(), extent_of(low));
}

void Temporaries::join_runs(Extent extent, Zone zone) {
  if (fit_ == Fit::whole) return add_run(extent, zone);
  if (const auto high = runs_.find(extent.end());
      high != runs_.end() && high->second.zone == zone) {
    extent.size += high->second.size;
    remove_run(high);
  }
  if (const auto next = runs_.lower_bound(extent.begin); next != runs_.begin()) {
    const auto low = std::prev(next);
    if (extent_of(low).end() == extent.begin && low->second.zone == zone) {
      extent = Extent::between(low->first, extent.end());
      remove_run(low);
    }
  }
  add_run(extent, zone);
}

void Temporaries::cut_from_run(Extent extent) {
  const auto run = std::prev(runs_.upper_bound(extent.begin));
  const Extent all = extent_of(run);
  const Zone zone = run->second.zone;
  remove_run(run);
  add_run(Extent::between(all.begin, extent.begin), zone);
  add_run(Extent::between(extent.end(), all.end()), zone);
}

void Temporaries::add_run(Extent extent, Zone zone) {
  if (!extent) return;
  runs_.emplace(extent.begin, Run{extent.size, zone});
  runs_by_zone_.insert(list_of(zone), extent);
}

void Temporaries::remove_run(Runs::iterator run) {
  runs_by_zone_.erase(list_of(run->second.zone), extent_of(run));
  runs_.erase(run);
}

}  // namespace warmpool
