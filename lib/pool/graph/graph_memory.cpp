#include "pool/graph/graph_memory.hpp"

#include <algorithm>

namespace warmpool {
namespace {

GraphFamily family_of(const Capture& capture) {
  return {capture.group, capture.group == GraphGroup{} ? &capture : nullptr};
}

bool may_reuse(const Holds& holds, const Capture& capture, const Roster* roster,
               const std::unordered_set<CUgraphNode>& before) {
  return std::all_of(holds.all().begin(), holds.all().end(), [&](const Hold& hold) {
    if (!hold.capture) {
      if (hold.folded.roster.get() != roster) return hold.is_gone();
      // The capture's own hold may be folded into this range, and then its nodes are lost.
      return !hold.folded.covers(capture);
    }
    if (hold.capture.get() != &capture) {
      return hold.is_gone() || family_of(*hold.capture) == family_of(capture);
    }
    return std::all_of(hold.last_use.after.begin(), hold.last_use.after.end(),
                       [&](CUgraphNode node) { return before.contains(node); });
  });
}

}  // namespace

std::optional<CapturePoint> GraphMemory::locate(CUstream handle) {
  std::optional<CaptureState> state = CaptureState::of(handle);
  if (!state) return std::nullopt;
  const std::lock_guard lock(mutex_);
  auto known = captures_.find(state->id);
  if (known == captures_.end()) {
    const Capture::Serial serial{++captures_seen_};
    known = captures_.emplace(state->id, Capture::watch(*state, serial, gone_)).first;
  }
  return CapturePoint{known->second, handle, std::move(state->frontier)};
}

std::shared_ptr<Capture> GraphMemory::make_holder() {
  const std::lock_guard lock(mutex_);
  return std::make_shared<Capture>(0, Capture::Serial{++captures_seen_});
}

void GraphMemory::end_holder(const std::shared_ptr<Capture>& holder) {
  const std::lock_guard lock(mutex_);
  // The holder may hold any family's temporaries.
  for (const auto& [family, temporaries] : families_) to_sweep_.insert(family);
  GoneCaptures::List ended{holder};
  holder->set_gone();
  gone_->add(std::move(ended));
}

void GraphMemory::set_group(Capture& capture, GraphGroup group) {
  const std::lock_guard lock(mutex_);
  if (capture.is_gone())
    return;  // `collect` may have passed, and would never take it off the roster.
  auto roster = rosters_.find(group);
  if (roster == rosters_.end()) roster = rosters_.emplace(group, std::make_shared<Roster>()).first;
  roster->second->add(captures_.at(capture.id()));
  regrouped_ |= capture.group != GraphGroup{} && capture.group != group;
  auto own = families_.extract({GraphGroup{}, &capture});
  capture.group = group;
  if (own) families_[family_of(capture)].merge(std::move(own.mapped()));
}

std::size_t GraphMemory::loose_nodes(const CapturePoint& point) {
  const std::lock_guard lock(mutex_);
  if (point.frontier) point.capture->nodes_before(point.handle, *point.frontier);
  return point.capture->loose_nodes();
}

std::optional<GraphMemory::Reused> GraphMemory::take_temporary(const Request& request,
                                                               const CapturePoint& point, Fit fit) {
  const std::lock_guard lock(mutex_);
  Capture& capture = *point.capture;
  const std::size_t branch = capture.branch_of(point.handle);
  const auto family = families_.find(family_of(capture));
  if (!point.frontier || family == families_.end()) return std::nullopt;
  const auto group = rosters_.find(capture.group);
  const std::shared_ptr<Roster> roster = group == rosters_.end() ? nullptr : group->second;
  const auto& before = capture.nodes_before(point.handle, *point.frontier);
  const auto usable = [&](const Holds& holds) {
    return may_reuse(holds, capture, roster.get(), before);
  };
  Reused reused{family->second.find(request, fit, branch, usable), {}};
  if (!reused.block) return std::nullopt;
  for (const Holds& holds : family->second.take(reused.block))
    reused.holds.inherit(holds, capture, roster);
  bytes_ -= reused.block.size;
  return reused;
}

void GraphMemory::put_temporary(Extent block, const Capture& capture, Holds holds) {
  const std::lock_guard lock(mutex_);
  std::size_t branch = 0;
  for (const Hold& hold : holds.all()) {
    if (hold.capture.get() == &capture) branch = hold.capture->branch_of(hold.last_use.stream);
  }
  // The capture's graph may have gone, and been collected, since the caller looked.
  if (!holds.any_left()) {
    to_sweep_.insert(family_of(capture));
    gone_->add({});
  }
  families_[family_of(capture)].put(block, branch, std::move(holds));
  bytes_ += block.size;
}

void GraphMemory::keep(Extent block, Holds holds, std::vector<StreamPoint> points) {
  const std::lock_guard lock(mutex_);
  const Capture::Serial holder = holds.living_holder();
  if (holder == Capture::Serial::none) gone_->add({});
  kept_.emplace(holder, Kept{{block, zone_of(block.size), std::move(points)}, std::move(holds)});
  bytes_ += block.size;
}

std::vector<GraphMemory::Released> GraphMemory::collect() {
  std::vector<Released> released;
  if (!has_news()) return released;
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Capture>& capture : gone_->take()) {
    forget(*capture);
    to_sweep_.insert(family_of(*capture));
    release_kept(capture->serial(), released);
  }
  release_kept(Capture::Serial::none, released);
  if (regrouped_) {
    for (const auto& [family, temporaries] : families_) to_sweep_.insert(family);
  }
  for (const GraphFamily& family : std::exchange(to_sweep_, {}))
    release_temporaries(family, released);
  for (const Released& memory : released) bytes_ -= memory.extent.size;
  return released;
}

void GraphMemory::forget(const Capture& capture) {
  // A capture that could not be watched is reported too, and a second try has the same id.
  const auto known = captures_.find(capture.id());
  if (known != captures_.end() && known->second.get() == &capture) captures_.erase(known);
  auto [roster, end] = regrouped_ ? std::pair(rosters_.begin(), rosters_.end())
                                  : rosters_.equal_range(capture.group);
  while (roster != end) {
    roster->second->remove(capture);
    roster = roster->second->empty() ? rosters_.erase(roster) : std::next(roster);
  }
}

// Releases the blocks filed under a graph that is gone, or files them under another holder.
void GraphMemory::release_kept(Capture::Serial serial, std::vector<Released>& released) {
  while (auto entry = kept_.extract(serial)) {
    entry.key() = entry.mapped().holds.living_holder();
    if (entry.key() == Capture::Serial::none) {
      released.push_back(std::move(entry.mapped().memory));
    } else {
      kept_.insert(std::move(entry));
    }
  }
}

void GraphMemory::release_temporaries(const GraphFamily& family, std::vector<Released>& released) {
  const auto entry = families_.find(family);
  if (entry == families_.end()) return;
  entry->second.release([&](Extent extent, Zone zone) { released.push_back({extent, zone, {}}); });
  if (entry->second.empty()) families_.erase(entry);
}

Bytes GraphMemory::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

void GraphMemory::sample(Stats& stats) const {
  const std::lock_guard lock(mutex_);
  stats.graph_bytes = bytes_;
  stats.graphs = captures_.size();
}

void GraphMemory::list_temporaries(std::vector<Extent>& extents) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [family, temporaries] : families_) temporaries.list(extents);
}

void GraphMemory::list(std::vector<Extent>& extents) const {
  list_temporaries(extents);
  const std::lock_guard lock(mutex_);
  for (const auto& [holder, kept] : kept_) extents.push_back(kept.memory.extent);
}

}  // namespace warmpool
