#include "sim/machine/clock.hpp"

#include <algorithm>

namespace warmpool::sim {
namespace {

bool by_lane(const Tick& left, const Tick& right) { return left.lane->id < right.lane->id; }

bool ends_its_lane(const Tick& tick) { return tick.lane && tick.number == tick.lane->queued; }

std::shared_ptr<Lane> new_lane() {
  static std::uint64_t lanes = 0;  // Under the driver's lock, as every clock is.
  return std::make_shared<Lane>(Lane{.id = ++lanes});
}

}  // namespace

void Clock::add(const Tick& tick) {
  if (tick.known()) return;
  if (ticks_.size() >= drop_at_) drop_known();
  const auto place = std::lower_bound(ticks_.begin(), ticks_.end(), tick, by_lane);
  if (place != ticks_.end() && place->lane == tick.lane) {
    place->number = std::max(place->number, tick.number);
  } else {
    ticks_.insert(place, tick);
  }
}

void Clock::join(const Clock& other) {
  for (const Tick& tick : other.ticks_) add(tick);
}

const Tick& Clock::advance() {
  if (!ends_its_lane(latest_)) {
    const auto open = std::find_if(ticks_.begin(), ticks_.end(), ends_its_lane);
    latest_.lane = open != ticks_.end() ? open->lane : new_lane();
  }
  latest_.number = ++latest_.lane->queued;
  add(latest_);
  return latest_;
}

bool Clock::covers(const Tick& tick) const {
  if (tick.known()) return true;
  const auto place = std::lower_bound(ticks_.begin(), ticks_.end(), tick, by_lane);
  return place != ticks_.end() && place->lane == tick.lane && place->number >= tick.number;
}

bool Clock::finished() const {
  return std::all_of(ticks_.begin(), ticks_.end(), [](const Tick& tick) {
    return tick.known() || tick.number <= tick.lane->finished;
  });
}

bool Clock::known() const {
  return std::all_of(ticks_.begin(), ticks_.end(), [](const Tick& tick) { return tick.known(); });
}

void Clock::mark_finished() const {
  for (const Tick& tick : ticks_) tick.lane->finished = std::max(tick.lane->finished, tick.number);
}

void Clock::mark_known() {
  for (const Tick& tick : ticks_) tick.lane->known = std::max(tick.lane->known, tick.number);
  ticks_.clear();
  drop_at_ = 0;
}

void Clock::drop_known() {
  std::erase_if(ticks_, [](const Tick& tick) { return tick.known(); });
  // Doubling keeps the sweeps' cost constant per addition.
  drop_at_ = 2 * ticks_.size() + 4;
}

}  // namespace warmpool::sim
