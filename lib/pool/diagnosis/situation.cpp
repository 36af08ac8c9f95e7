#include "pool/diagnosis/situation.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "record/call_site.hpp"

namespace warmpool::diagnosis {

std::string_view framework_of(std::string_view tag) {
  const std::string_view start = tag.substr(0, tag.find('/'));
  return is_frameworks_tag(start) ? start : std::string_view();
}

std::uint64_t obtainable_bytes(const Situation& situation) {
  if (situation.total_bytes == 0) return UINT64_MAX;
  return left_of(situation.total_bytes, situation.conditions.outside_bytes.value_or(0));
}

std::uint64_t ceiling_bytes(const Situation& situation) {
  const Conditions& conditions = situation.conditions;
  std::uint64_t ceiling = obtainable_bytes(situation);
  if (ceiling != UINT64_MAX) ceiling = left_of(ceiling, conditions.headroom_bytes);
  if (!conditions.limit_bytes) return ceiling;
  return std::min(ceiling, left_of(*conditions.limit_bytes, conditions.beside_bytes));
}

void add_holders(std::vector<Holder>& holders, std::vector<Holder> more) {
  for (Holder& holder : more) {
    const auto same = std::ranges::find(holders, holder.label, &Holder::label);
    if (same == holders.end()) {
      holders.push_back(std::move(holder));
      continue;
    }
    same->live_bytes += holder.live_bytes;
    same->live_blocks += holder.live_blocks;
    if (holder.growth.value_or(Growth{}).bytes > same->growth.value_or(Growth{}).bytes)
      same->growth = holder.growth;
  }
  std::ranges::stable_sort(holders, std::greater(), &Holder::live_bytes);
}

std::vector<const Holder*> growing_holders(const Situation& situation, bool call_sites) {
  std::vector<const Holder*> growing;
  for (const Holder& holder : situation.holders) {
    if (holder.growth && holder.label.stack.empty() != call_sites) growing.push_back(&holder);
  }
  std::ranges::stable_sort(growing, std::greater(),
                           [](const Holder* holder) { return holder->growth->bytes; });
  return growing;
}

std::vector<const Holder*> leaking_holders(const Situation& situation) {
  const std::vector<const Holder*> tags = growing_holders(situation, false);
  return tags.empty() ? growing_holders(situation, true) : tags;
}

const Holder* chief_leaker(const Situation& situation) {
  const std::vector<const Holder*> leaking = leaking_holders(situation);
  if (leaking.empty()) return nullptr;
  const Holder* const first = leaking.front();
  if (!first->label.tag.empty() && !is_frameworks_tag(first->label.tag)) return first;
  for (const Holder* site : growing_holders(situation, true)) {
    if (site->label.tag == first->label.tag &&
        site->growth->bytes_per_second() > first->growth->bytes_per_second() / 2) {
      return site;
    }
  }
  return first;
}

std::optional<double> seconds_until_full(const Situation& situation) {
  double rate = 0;
  for (const Holder* holder : leaking_holders(situation))
    rate += holder->growth->bytes_per_second();
  const std::uint64_t ceiling = ceiling_bytes(situation);
  if (rate == 0 || ceiling == UINT64_MAX || !situation.has_times) return std::nullopt;
  return static_cast<double>(left_of(ceiling, situation.live_bytes + situation.graph_bytes)) / rate;
}

}  // namespace warmpool::diagnosis
