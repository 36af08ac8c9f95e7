#include "pool/diagnosis/cause.hpp"

#include <algorithm>
#include <array>

#include "heap/size_class.hpp"

namespace warmpool::diagnosis {
namespace {

// While the pool has room, slower growth is listed but not called a leak.
constexpr double kLongestForesight = 30 * 24 * 3600;

std::uint64_t in_use(const Situation& situation) {
  return situation.live_bytes + situation.graph_bytes;
}

// A growth covers only the steady part of a rise, which may be as little as half of it.
bool is_explained_by_growth(const Situation& situation) {
  std::uint64_t grown = 0;
  for (const Holder* holder : leaking_holders(situation)) grown += holder->growth->bytes;
  return grown > situation.live_bytes / 50 &&
         left_of(in_use(situation) + situation.asked_bytes, 2 * grown) <= ceiling_bytes(situation);
}

// Every process has a context and libraries outside the pool, and cannot do without them.
bool is_explained_by_others(const Situation& situation) {
  const std::uint64_t total = situation.total_bytes;
  const std::uint64_t usual = std::min(kGiB, total / 4);
  return situation.conditions.outside_bytes.value_or(0) >= std::max(total / 20, usual) &&
         wanted_bytes(situation) <= total - usual / 2;
}

Cause what_stops_growth(const Situation& situation) {
  const std::uint64_t obtainable = obtainable_bytes(situation);
  if (ceiling_bytes(situation) < obtainable && wanted_bytes(situation) <= obtainable)
    return Cause::limit;
  return is_explained_by_others(situation) ? Cause::outside : Cause::too_large;
}

}  // namespace

std::string_view word_for(Cause cause) {
  constexpr std::array<std::string_view, 8> kWords = {
      "none", "leak", "limit", "outside", "scattered", "too-large", "driver", "unknown"};
  return kWords.at(static_cast<std::size_t>(cause));
}

std::uint64_t needed_bytes(const Situation& situation) {
  const std::uint64_t ceiling = ceiling_bytes(situation);
  if (situation.asked_bytes != 0 || ceiling > UINT64_MAX / 4)
    return in_use(situation) + situation.asked_bytes;
  return std::max(in_use(situation), ceiling + ceiling / 10);
}

std::uint64_t wanted_bytes(const Situation& situation) {
  const std::uint64_t needed = needed_bytes(situation);
  return needed + std::max(needed / 100, kTract);
}

Cause cause_of(const Situation& situation) {
  const Conditions& conditions = situation.conditions;
  const std::uint64_t ceiling = ceiling_bytes(situation);
  if (!situation.failed) {
    if (!leaking_holders(situation).empty() &&
        seconds_until_full(situation).value_or(0) < kLongestForesight) {
      return Cause::leak;
    }
    // Waiting memory causes no failure: the pool waits for it first.
    return in_use(situation) > ceiling - ceiling / 10 ? what_stops_growth(situation) : Cause::none;
  }
  if (is_explained_by_growth(situation)) return Cause::leak;
  const bool is_known = conditions.outside_bytes || conditions.limit_bytes;
  if (!is_known && (situation.asked_bytes == 0 || wanted_bytes(situation) <= ceiling))
    return Cause::unknown;
  if (wanted_bytes(situation) > ceiling) return what_stops_growth(situation);
  const std::uint64_t room = left_of(ceiling, situation.reserved_bytes + 2 * kTract);
  return situation.asked_bytes + conditions.page_bytes <= room ? Cause::driver : Cause::scattered;
}

bool has_leaked_since(const Situation& failure, const Situation& later, double seconds) {
  return seconds * 1e9 > kShortestGrowth && cause_of(later) == Cause::leak &&
         cause_of(failure) != Cause::leak;
}

}  // namespace warmpool::diagnosis
