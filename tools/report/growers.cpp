#include "report/growers.hpp"

#include <algorithm>

namespace warmpool::report {
namespace {

using diagnosis::Holder;

// The call sites of a tag that grow, the largest first.
std::vector<const Holder*> growing_sites(const std::vector<Holder>& holders,
                                         const std::string& tag) {
  std::vector<const Holder*> sites;
  for (const Holder& site : holders) {
    if (site.growth && !site.label.stack.empty() && site.label.tag == tag) sites.push_back(&site);
  }
  return sites;
}

bool is_users_tag(const std::string& tag) { return !tag.empty() && !is_frameworks_tag(tag); }

}  // namespace

// One leak should have one row. The user's tag stands for its only growing call site, and any other
// tag yields to its call sites.
void add_growers(const diagnosis::Situation& situation, Names& names, PoolReport& pool) {
  const auto add = [&](const Holder& holder, const std::string& name, const Label& site) {
    if (pool.growing.size() == kMostRows) return;
    const std::optional<HolderKey> key = names.holders().key_of(holder.label);
    pool.growing.push_back({name.empty() ? "untagged blocks" : clipped(name),
                            key ? names.holder(*key) : kNone, names.add_stack(site.stack),
                            holder.live_bytes, *holder.growth,
                            situation.has_times ? diagnosis::rate_text(*holder.growth) : ""});
  };
  std::vector<const Holder*> shown_by_tag;
  for (const Holder& holder : situation.holders) {
    if (!holder.growth || !holder.label.stack.empty()) continue;
    const std::string& tag = holder.label.tag;
    const std::vector<const Holder*> sites = growing_sites(situation.holders, tag);
    if (!sites.empty() && !is_users_tag(tag)) continue;
    if (sites.size() == 1) shown_by_tag.push_back(sites[0]);
    add(holder, tag, sites.size() == 1 ? sites[0]->label : holder.label);
  }
  for (const Holder& holder : situation.holders) {
    if (!holder.growth || holder.label.stack.empty()) continue;
    if (std::ranges::count(shown_by_tag, &holder) == 0) {
      add(holder, call_site(holder.label.stack), holder.label);
    }
  }
  std::ranges::stable_sort(pool.growing, std::greater(),
                           [](const Grower& row) { return row.growth.bytes_per_second(); });
  if (situation.has_times && !situation.failed) {
    pool.seconds_until_full = diagnosis::seconds_until_full(situation);
  }
}

}  // namespace warmpool::report
