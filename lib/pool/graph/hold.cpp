#include "pool/graph/hold.hpp"

#include <algorithm>

namespace warmpool {
namespace {

// What stays unfolded: enough for a few captures of a group that are under way at once.
constexpr std::size_t kMostInheritedHolds = 4;
constexpr std::size_t kMostInheritedNodes = 32;

}  // namespace

Capture::Serial Hold::living_holder() const {
  if (!capture) return folded.roster->oldest_living(folded.first, folded.last);
  return capture->is_gone() ? Capture::Serial::none : capture->serial();
}

Hold& Holds::of(const std::shared_ptr<Capture>& capture) {
  for (Hold& hold : holds_) {
    if (hold.capture == capture) return hold;
  }
  return holds_.emplace_back(Hold{capture, {}, {}});
}

void Holds::inherit(const Holds& others, const Capture& taker,
                    const std::shared_ptr<Roster>& roster) {
  for (const Hold& other : others.holds_) {
    if (other.capture.get() == &taker || other.is_gone()) continue;
    if (!other.capture) {
      add_range(other.folded);
      continue;
    }
    Nodes& after = of(other.capture).last_use.after;
    for (CUgraphNode node : other.last_use.after) {
      if (std::find(after.begin(), after.end(), node) == after.end()) after.push_back(node);
    }
  }
  fold(roster);
}

void Holds::add_range(const Hold::Range& range) {
  for (Hold& hold : holds_) {
    if (hold.folded.roster != range.roster) continue;
    hold.folded.first = std::min(hold.folded.first, range.first);
    hold.folded.last = std::max(hold.folded.last, range.last);
    return;
  }
  holds_.push_back({nullptr, {}, range});
}

// See Note [Folded holds].
void Holds::fold(const std::shared_ptr<Roster>& roster) {
  const auto is_surplus = [&](const Hold& hold) {
    if (!hold.capture) return false;
    const auto newer = std::count_if(holds_.begin(), holds_.end(), [&](const Hold& other) {
      return other.capture && other.capture->serial() > hold.capture->serial();
    });
    return static_cast<std::size_t>(newer) >= kMostInheritedHolds ||
           hold.last_use.after.size() > kMostInheritedNodes;
  };
  while (true) {
    const auto surplus = std::find_if(holds_.begin(), holds_.end(), is_surplus);
    if (surplus == holds_.end()) return;
    const Capture::Serial serial = surplus->capture->serial();
    holds_.erase(surplus);
    add_range({roster, serial, serial});
  }
}

bool Holds::any_left() {
  std::erase_if(holds_, [](const Hold& hold) { return hold.is_gone(); });
  return !holds_.empty();
}

// Gives the newest graph that holds the memory; a folded hold offers its oldest. Whether graphs are
// destroyed oldest or newest first, the answer then changes only a few times.
Capture::Serial Holds::living_holder() const {
  Capture::Serial newest = Capture::Serial::none;
  for (const Hold& hold : holds_) newest = std::max(newest, hold.living_holder());
  return newest;
}

}  // namespace warmpool
