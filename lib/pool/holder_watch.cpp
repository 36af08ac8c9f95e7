#include "pool/holder_watch.hpp"

#include <algorithm>

#include "record/call_site.hpp"
#include "record/labels.hpp"

namespace warmpool {
namespace {

// Each figure holds for the tags, and again for the call sites.
constexpr std::size_t kMostHoldersFollowed = 32;
constexpr std::size_t kMostHoldersListed = 5;

struct CountedHolder {
  LabelId label = LabelId::none;
  Census::Count live;
  std::optional<diagnosis::Growth> growth{};
};

// Keeps the `most` largest tags and call sites, the untagged blocks, and the holders that grow.
void keep_largest_holders(std::vector<CountedHolder>& holders, std::size_t most) {
  std::ranges::stable_sort(holders, std::greater(),
                           [](const CountedHolder& holder) { return holder.live.bytes; });
  std::vector<CountedHolder> kept;
  std::size_t tags = 0;
  std::size_t sites = 0;
  for (const CountedHolder& holder : holders) {
    const std::size_t place = labels::has_stack(holder.label) ? ++sites : ++tags;
    if (place <= most || holder.growth || holder.label == LabelId::none) kept.push_back(holder);
  }
  holders = std::move(kept);
}

std::vector<diagnosis::Holder> describe_holders(const std::vector<CountedHolder>& counted) {
  std::vector<LabelId> ids(counted.size());
  std::ranges::transform(counted, ids.begin(), &CountedHolder::label);
  std::vector<Label> described = labels::describe(ids);
  std::vector<diagnosis::Holder> holders;
  holders.reserve(counted.size());
  for (const CountedHolder& each : counted) {
    Label& label = described[holders.size()];
    if (labels::has_stack(each.label) && label.stack.empty()) label.stack = {"(unknown)"};
    holders.push_back({std::move(label), each.live.bytes, each.live.blocks, each.growth});
  }
  return holders;
}

}  // namespace

std::optional<diagnosis::Growth> HolderWatch::Followed::growth() const {
  return growth_at_failure ? growth_at_failure : diagnosis::find_growth(history.levels());
}

// A tag's count includes the blocks of its call sites.
std::map<LabelId, Census::Count> HolderWatch::count_holders(const Census& census,
                                                            bool may_read_symbols) {
  std::vector<LabelId> unseen;
  if (may_read_symbols) {
    const auto sites = sites_.lock();
    for (const auto& entry : census.by_label) {
      if (labels::has_stack(entry.first) && !sites->by_label.contains(entry.first))
        unseen.push_back(entry.first);
    }
  }
  const std::vector<Label> described = labels::describe(unseen);
  const auto sites = sites_.lock();
  for (std::size_t i = 0; i < unseen.size(); ++i) {
    const std::pair key(labels::without_stack(unseen[i]), call_site(described[i].stack));
    sites->by_label[unseen[i]] = sites->by_tag_and_line.try_emplace(key, unseen[i]).first->second;
  }
  std::map<LabelId, Census::Count> counts;
  for (const auto& [label, count] : census.by_label) {
    counts[labels::without_stack(label)].add(count);
    if (const auto site = sites->by_label.find(label); site != sites->by_label.end())
      counts[site->second].add(count);
  }
  return counts;
}

void HolderWatch::note(const Census& census, std::uint64_t nanoseconds, bool may_read_symbols) {
  std::map<LabelId, Census::Count> counts = count_holders(census, may_read_symbols);
  const auto followed = followed_.lock();
  for (const auto& entry : *followed) counts.try_emplace(entry.first);
  std::vector<CountedHolder> holders;
  holders.reserve(counts.size());
  for (const auto& [label, count] : counts) holders.push_back({label, count});
  keep_largest_holders(holders, kMostHoldersFollowed);

  std::map<LabelId, Followed> next;
  for (const CountedHolder& holder : holders) {
    Followed& each = next[holder.label] = std::move((*followed)[holder.label]);
    each.live = holder.live;
    each.history.add({nanoseconds, holder.live.bytes});
    if (holder.live.bytes < each.bytes_at_failure / 2) each.growth_at_failure.reset();
  }
  *followed = std::move(next);
}

void HolderWatch::note_failure() {
  const auto followed = followed_.lock();
  for (auto& entry : *followed) {
    Followed& each = entry.second;
    if (each.growth_at_failure) continue;
    each.growth_at_failure = each.growth();
    each.bytes_at_failure = each.live.bytes;
  }
}

std::vector<diagnosis::Holder> HolderWatch::largest(const Census& census) {
  std::vector<CountedHolder> holders;
  for (const auto& [label, count] : count_holders(census, true)) holders.push_back({label, count});
  {
    const auto followed = followed_.lock();
    for (CountedHolder& holder : holders) {
      const auto found = followed->find(holder.label);
      // The holder may have let go of its memory since the last census that was noted.
      if (found != followed->end() && holder.live.bytes >= found->second.live.bytes / 2)
        holder.growth = found->second.growth();
    }
  }
  keep_largest_holders(holders, kMostHoldersListed);
  return describe_holders(holders);
}

std::vector<diagnosis::Holder> HolderWatch::growing() {
  std::vector<CountedHolder> holders;
  {
    const auto followed = followed_.lock();
    for (const auto& [label, each] : *followed) {
      if (const auto growth = each.growth()) holders.push_back({label, each.live, growth});
    }
  }
  if (holders.empty()) return {};
  keep_largest_holders(holders, 0);
  return describe_holders(holders);
}

}  // namespace warmpool
