#include "report/holder_sums.hpp"

#include "report/largest.hpp"

namespace warmpool::report {
namespace {

// A flame graph has about a thousand pixels for them.
constexpr std::size_t kMostStacks = 400;

void add_held(Held& sum, const Held& more) {
  for (std::size_t moment = 0; moment < kMoments; ++moment) {
    sum.bytes[moment] += more.bytes[moment];
    sum.blocks[moment] += more.blocks[moment];
  }
}

// Equal sums are in the order of their keys, so that a report is the same every time.
template <class Key>
std::vector<Key> largest_keys(const std::unordered_map<Key, Held>& sums, std::size_t most) {
  Largest<std::pair<Bytes, std::uint64_t>, Key> largest(most);
  for (const auto& [key, held] : sums) {
    largest.offer({most_of(held), ~static_cast<std::uint64_t>(key)}, key);
  }
  return largest.take();
}

}  // namespace

void HolderSums::add(HolderKey key, std::uint32_t label, const Held& more) {
  add_held(all_, more);
  add_held(by_holder_[key], more);
  if (!names_.holders().stack_of(label).empty()) add_held(by_stack_[label], more);
}

Holdings HolderSums::finish() {
  Holdings holdings{all_, by_holder_.size(), {}, {}};
  for (const HolderKey key : largest_keys(by_holder_, kMostRows)) {
    holdings.by_holder.push_back({names_.holder(key), kNone, by_holder_[key]});
  }
  for (const std::uint32_t label : largest_keys(by_stack_, kMostStacks)) {
    const std::int32_t stack = names_.stack(label);
    if (stack == kNone) break;
    holdings.by_stack.push_back(
        {names_.holder(names_.holders().key_of(label)), stack, by_stack_[label]});
  }
  return holdings;
}

}  // namespace warmpool::report
