#include "stats/holders.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "record/call_site.hpp"

namespace warmpool::command {
namespace {

// A holder stops growing when the pool is full, so the last failure knows what the present may not.
const std::vector<diagnosis::Holder>& growers_of(const PoolSnapshot& pool) {
  return pool.growing.empty() && pool.last_failure ? pool.last_failure->holders : pool.growing;
}

// A tag's growth includes that of its call sites, and must not be counted twice.
std::map<std::string, double> rates_by_name(const PoolSnapshot& pool) {
  std::map<std::string, double> rates;
  std::set<std::string> tags_with_named_sites;
  for (const diagnosis::Holder& holder : growers_of(pool)) {
    if (!holder.growth || holder.label.stack.empty()) continue;
    const std::string name = holder_name(holder.label);
    rates[name] += holder.growth->bytes_per_second();
    if (name != holder.label.tag) tags_with_named_sites.insert(holder.label.tag);
  }
  for (const diagnosis::Holder& holder : growers_of(pool)) {
    if (!holder.growth || !holder.label.stack.empty()) continue;
    if (tags_with_named_sites.contains(holder.label.tag)) continue;
    rates[holder_name(holder.label)] = holder.growth->bytes_per_second();
  }
  return rates;
}

}  // namespace

std::vector<NamedHolder> named_holders(const Snapshot& snapshot, const PoolSnapshot& pool) {
  struct Sum {
    Holding live;
    std::map<std::string, std::uint64_t> bytes_by_site;
  };
  std::map<std::string, Sum> sums;
  for (const LabelRow& row : pool.holders) {
    if (row.live.bytes == 0) continue;
    const Label& label = snapshot.labels.at(row.label);
    const std::string name = holder_name(label);
    Sum& sum = sums[name];
    sum.live.bytes += row.live.bytes;
    sum.live.blocks += row.live.blocks;
    if (name == label.tag && !label.stack.empty()) {
      sum.bytes_by_site[call_site(label.stack)] += row.live.bytes;
    }
  }
  std::map<std::string, double> rates = rates_by_name(pool);
  std::vector<NamedHolder> holders;
  holders.reserve(sums.size());
  for (const auto& [name, sum] : sums) {
    holders.push_back({name, "", sum.live, rates[name]});
    for (const auto& [site, bytes] : sum.bytes_by_site) {
      if (bytes > sum.live.bytes / 2) holders.back().site = site;
    }
  }
  std::stable_sort(holders.begin(), holders.end(), [](const NamedHolder& a, const NamedHolder& b) {
    return std::tie(a.bytes_per_second, a.live.bytes) > std::tie(b.bytes_per_second, b.live.bytes);
  });
  return holders;
}

}  // namespace warmpool::command
