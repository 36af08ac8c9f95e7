#include "harness/working_set.hpp"

#include <algorithm>
#include <cmath>

namespace warmpool::bench {
namespace {

constexpr std::size_t kLookAhead = 8;

double log_ratio(const Sizes& sizes) {
  return std::log(static_cast<double>(sizes.most) / static_cast<double>(sizes.least));
}

}  // namespace

std::size_t Sizes::draw(std::mt19937_64& random) const {
  if (least == most) return least;
  const double exponent = std::uniform_real_distribution<double>(0, log_ratio(*this))(random);
  return static_cast<std::size_t>(static_cast<double>(least) * std::exp(exponent));
}

std::size_t Sizes::mean() const {
  if (least == most) return least;
  return static_cast<std::size_t>(static_cast<double>(most - least) / log_ratio(*this));
}

WorkingSet::WorkingSet(Lane& lane, Sizes sizes, std::size_t capacity, std::uint64_t seed)
    : lane_(lane), sizes_(sizes), random_(seed), slots_(capacity) {
  for (Slot& slot : slots_) slot.bytes = sizes_.draw(random_);
}

void WorkingSet::fill(std::size_t count) {
  for (; live_ < count; ++live_) slots_[live_].block = lane_.allocate(slots_[live_].bytes);
}

void WorkingSet::plan(std::size_t count, std::size_t among) {
  plan_.resize(count + kLookAhead);
  for (Replacement& step : plan_) {
    step.slot = static_cast<std::uint32_t>(random_() % std::min(live_, among));
    step.bytes = static_cast<std::uint32_t>(sizes_.draw(random_));
  }
}

void WorkingSet::replace(std::size_t count) {
  while (count > 0) {
    const std::size_t round = std::min(count, plan_.size() - kLookAhead);
    for (std::size_t i = 0; i < round; ++i) {
      // With many slots, a miss in the harness's own table would be charged to the allocator.
      __builtin_prefetch(&slots_[plan_[i + kLookAhead].slot]);
      Slot& slot = slots_[plan_[i].slot];
      lane_.deallocate(slot.block, slot.bytes);
      slot.bytes = plan_[i].bytes;
      slot.block = lane_.allocate(slot.bytes);
    }
    count -= round;
  }
}

std::vector<std::size_t> WorkingSet::planned_live_bytes() const {
  std::vector<Slot> slots = slots_;
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < live_; ++i) bytes += slots[i].bytes;
  const std::size_t round = plan_.size() - kLookAhead;
  std::vector<std::size_t> after(2 * round);
  for (std::size_t i = 0; i < after.size(); ++i) {
    const Replacement& step = plan_[i % round];
    bytes = bytes - slots[step.slot].bytes + step.bytes;
    slots[step.slot].bytes = step.bytes;
    after[i] = bytes;
  }
  return after;
}

void WorkingSet::clear() {
  for (std::size_t i = 0; i < live_; ++i) lane_.deallocate(slots_[i].block, slots_[i].bytes);
  live_ = 0;
}

}  // namespace warmpool::bench
