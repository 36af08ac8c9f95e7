#include "sim/machine/clock.hpp"

#include <algorithm>

namespace warmpool::sim {
namespace {

bool by_chain(const Tick& left, const Tick& right) { return left.chain->id < right.chain->id; }

bool ends_its_chain(const Tick& tick) { return tick.chain && tick.number == tick.chain->queued; }

std::shared_ptr<Chain> new_chain() {
  static std::uint64_t chains = 0;  // Under the driver's lock, as every clock is.
  return std::make_shared<Chain>(Chain{.id = ++chains});
}

}  // namespace

void Clock::add(const Tick& tick) {
  if (tick.known()) return;
  if (ticks_.size() >= drop_at_) drop_known();
  const auto place = std::lower_bound(ticks_.begin(), ticks_.end(), tick, by_chain);
  if (place != ticks_.end() && place->chain == tick.chain) {
    place->number = std::max(place->number, tick.number);
  } else {
    ticks_.insert(place, tick);
  }
}

void Clock::join(const Clock& other) {
  for (const Tick& tick : other.ticks_) add(tick);
}

const Tick& Clock::advance() {
  if (!ends_its_chain(latest_)) {
    const auto open = std::find_if(ticks_.begin(), ticks_.end(), ends_its_chain);
    latest_.chain = open != ticks_.end() ? open->chain : new_chain();
  }
  latest_.number = ++latest_.chain->queued;
  add(latest_);
  return latest_;
}

bool Clock::covers(const Tick& tick) const {
  if (tick.known()) return true;
  const auto place = std::lower_bound(ticks_.begin(), ticks_.end(), tick, by_chain);
  return place != ticks_.end() && place->chain == tick.chain && place->number >= tick.number;
}

bool Clock::finished() const {
  return std::all_of(ticks_.begin(), ticks_.end(), [](const Tick& tick) {
    return tick.known() || tick.number <= tick.chain->finished;
  });
}

bool Clock::known() const {
  return std::all_of(ticks_.begin(), ticks_.end(), [](const Tick& tick) { return tick.known(); });
}

void Clock::mark_finished() const {
  for (const Tick& tick : ticks_)
    tick.chain->finished = std::max(tick.chain->finished, tick.number);
}

void Clock::mark_known() {
  for (const Tick& tick : ticks_) tick.chain->known = std::max(tick.chain->known, tick.number);
  ticks_.clear();
  drop_at_ = 0;
}

void Clock::drop_known() {
  std::erase_if(ticks_, [](const Tick& tick) { return tick.known(); });
  // Doubling keeps the sweeps' cost constant per addition.
  drop_at_ = 2 * ticks_.size() + 4;
}

}  // namespace warmpool::sim
