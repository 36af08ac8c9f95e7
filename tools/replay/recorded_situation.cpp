#include "replay/recorded_situation.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/units.hpp"
#include "pool/diagnosis/cause.hpp"
#include "record/call_site.hpp"

namespace warmpool::command {
namespace {

using diagnosis::Holder;
using diagnosis::Level;
using diagnosis::Situation;

// Each figure holds for the tags, and again for the call sites.
constexpr std::size_t kMostFollowed = 32;
constexpr std::uint64_t kLevels = 2048;
// A log without times shows growth only over this share of its events.
constexpr std::uint64_t kShortestShare = 2;
// Larger figures come only from a damaged or invented file, and must not overflow a sum.
constexpr std::uint64_t kLargestFigure = std::uint64_t{1} << 60;

// The holders of one pool, up to one event.
class RecordedHolders {
 public:
  RecordedHolders(const Recording& recording, std::uint16_t pool)
      : recording_(recording),
        pool_(pool),
        tag_of_(recording.labels.size()),
        site_of_(tag_of_.size()) {
    std::unordered_map<std::string_view, std::uint32_t> tags;
    for (std::uint32_t label = 0; label < tag_of_.size(); ++label) {
      const auto index = static_cast<std::uint32_t>(tag_of_.size() + label);
      tag_of_[label] = tags.try_emplace(recording.labels[label].tag, index).first->second;
      site_of_[label] = label;
    }
  }

  // Fills in what the events before `end` leave live and reserved, and who holds it.
  void count(std::size_t end, Situation& situation) {
    std::vector<Sum> sums(2 * tag_of_.size());
    for (const RecordedEvent& event : std::span(recording_.events).first(end)) {
      if (event.pool != pool_) continue;
      if (event.op == RecordedEvent::Op::reserve) situation.reserved_bytes += event.bytes;
      if (event.op == RecordedEvent::Op::release)
        situation.reserved_bytes = left_of(situation.reserved_bytes, event.bytes);
      sums[event.label].apply(event);
      sums[tag_of_[event.label]].apply(event);
    }
    join_call_sites(sums);
    std::vector<std::uint32_t> order;
    for (std::uint32_t index = 0; index < sums.size(); ++index) {
      if (is_tag(index)) {
        situation.live_bytes += sums[index].bytes;
        situation.live_blocks += sums[index].blocks;
      }
      if (sums[index].bytes != 0 && (is_tag(index) || !recording_.labels[index].stack.empty()))
        order.push_back(index);
    }
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::uint32_t index) { return sums[index].bytes; });
    place_of_.assign(sums.size(), kNotFollowed);
    std::size_t tags = 0;
    std::size_t sites = 0;
    for (const std::uint32_t index : order) {
      if ((is_tag(index) ? ++tags : ++sites) > kMostFollowed && index != tag_of_[0]) continue;
      Label label = recording_.labels[index % tag_of_.size()];
      if (is_tag(index)) label.stack.clear();
      place_of_[index] = situation.holders.size();
      situation.holders.push_back({std::move(label), sums[index].bytes, sums[index].blocks});
    }
  }

  // Sets the growth of the holders that `count` has listed, from the events before `end`.
  void find_growth(std::size_t end, std::vector<Holder>& holders) const {
    if (end == 0 || holders.empty()) return;
    const std::uint64_t last = when(end - 1);
    const std::uint64_t slice = last / kLevels + 1;
    std::vector<Sum> sums(holders.size());
    std::vector<std::uint64_t> floors(holders.size());
    std::vector<std::vector<Level>> levels(holders.size());
    std::uint64_t slice_end = slice;
    const auto end_slices_before = [&](std::uint64_t time) {
      for (; slice_end <= time; slice_end += slice) {
        for (std::size_t place = 0; place < holders.size(); ++place)
          levels[place].push_back({slice_end, std::exchange(floors[place], sums[place].bytes)});
      }
    };
    for (std::size_t index = 0; index < end; ++index) {
      const RecordedEvent& event = recording_.events[index];
      if (event.pool != pool_) continue;
      end_slices_before(when(index));
      for (const std::size_t place :
           {place_of_[site_of_[event.label]], place_of_[tag_of_[event.label]]}) {
        if (place == kNotFollowed) continue;
        sums[place].apply(event);
        floors[place] = std::min(floors[place], sums[place].bytes);
      }
    }
    end_slices_before(last);
    const std::uint64_t shortest =
        recording_.has_times ? diagnosis::kShortestGrowth : last / kShortestShare;
    for (std::size_t place = 0; place < holders.size(); ++place)
      holders[place].growth = diagnosis::find_growth(levels[place], shortest);
  }

 private:
  static constexpr std::size_t kNotFollowed = SIZE_MAX;

  struct Sum {
    std::uint64_t bytes = 0;
    std::uint64_t blocks = 0;

    void apply(const RecordedEvent& event) {
      if (event.op == RecordedEvent::Op::allocate) *this = {bytes + event.bytes, blocks + 1};
      if (event.op == RecordedEvent::Op::free) *this = {bytes - event.bytes, blocks - 1};
    }
  };

  // One line of source may be in many stacks. The first of their labels stands for them all.
  void join_call_sites(std::vector<Sum>& sums) {
    std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> sites;
    for (std::uint32_t label = 0; label < site_of_.size(); ++label) {
      const std::vector<std::string>& stack = recording_.labels[label].stack;
      if (stack.empty() || sums[label].blocks == 0) continue;
      const std::uint32_t site = site_of_[label] =
          sites.try_emplace({tag_of_[label], call_site(stack)}, label).first->second;
      if (site == label) continue;
      sums[site] = {sums[site].bytes + sums[label].bytes, sums[site].blocks + sums[label].blocks};
      sums[label] = {};
    }
  }

  // A call site has its label's index. A tag has that of its first label, plus the labels' number.
  [[nodiscard]] bool is_tag(std::uint32_t index) const { return index >= tag_of_.size(); }
  [[nodiscard]] std::uint64_t when(std::size_t index) const {
    return recording_.has_times ? recording_.events[index].nanoseconds : index;
  }

  const Recording& recording_;
  std::uint16_t pool_;
  std::vector<std::uint32_t> tag_of_;   // By label.
  std::vector<std::uint32_t> site_of_;  // Likewise.
  std::vector<std::size_t> place_of_;   // Among the holders, by a call site's or a tag's index.
};

// Indexes into the events. Without a failure both are just past the pool's last allocation, since
// what a program frees as it ends says nothing about its run.
struct Moments {
  std::size_t first_as_full = 0;
  std::size_t last = 0;
  bool failed = false;
  std::size_t past_allocations = 0;
};

Moments moments_of(const Recording& recording, std::uint16_t pool) {
  // Only a failure with more live than all before it can be the first that was as full as the last.
  std::vector<std::pair<std::uint64_t, std::size_t>> fullest;
  Moments moments;
  std::uint64_t live = 0;
  std::uint64_t live_at_last = 0;
  for (std::size_t index = 0; index < recording.events.size(); ++index) {
    const RecordedEvent& event = recording.events[index];
    if (event.pool != pool) continue;
    if (event.op == RecordedEvent::Op::free) live -= event.bytes;
    if (event.op == RecordedEvent::Op::allocate) {
      live += event.bytes;
      moments.past_allocations = index + 1;
      if (!moments.failed) moments.first_as_full = moments.last = index + 1;
    }
    if (event.op != RecordedEvent::Op::failure) continue;
    if (fullest.empty() || live > fullest.back().first) fullest.emplace_back(live, index);
    moments.failed = true;
    moments.last = index;
    live_at_last = live;
  }
  if (moments.failed) {
    moments.first_as_full = std::ranges::find_if(fullest, [&](const auto& failure) {
                              return failure.first >= live_at_last - live_at_last / 4;
                            })->second;
  }
  return moments;
}

Situation situation_in(const Recording& recording, std::uint16_t pool, const Moments& moments) {
  const RecordedPool& recorded = recording.pools.at(pool);
  Situation situation{.kind = recorded.kind,
                      .device = recorded.device,
                      .backing = recorded.backing,
                      .failed = moments.failed,
                      .has_times = recording.has_times,
                      .total_bytes = std::min(recorded.total_bytes, kLargestFigure),
                      .conditions = recorded.conditions};
  if (moments.failed)
    situation.asked_bytes = std::min(recording.events[moments.last].bytes, kLargestFigure);
  for (const Label& label : recording.labels) {
    if (situation.framework.empty()) situation.framework = diagnosis::framework_of(label.tag);
  }
  RecordedHolders holders(recording, pool);
  holders.count(moments.last, situation);
  holders.find_growth(moments.first_as_full, situation.holders);
  situation.live_bytes = std::min(situation.live_bytes, kLargestFigure);
  situation.reserved_bytes =
      std::clamp(situation.reserved_bytes, situation.live_bytes, kLargestFigure);
  return situation;
}

}  // namespace

Situation situation_of(const Recording& recording, std::uint16_t pool) {
  return situation_in(recording, pool, moments_of(recording, pool));
}

Situation most_pressing_situation(const Recording& recording, std::uint16_t pool) {
  const Moments moments = moments_of(recording, pool);
  Situation situation = situation_in(recording, pool, moments);
  const std::size_t end = moments.past_allocations;
  if (!moments.failed || end <= moments.last) return situation;
  Situation later = situation_in(recording, pool, {end, end});
  const std::uint64_t since =
      left_of(recording.events[end - 1].nanoseconds, recording.events[moments.last].nanoseconds);
  if (has_leaked_since(situation, later, static_cast<double>(since) / 1e9)) return later;
  return situation;
}

Situation situation_at(const Recording& recording, std::size_t event) {
  return situation_in(recording, recording.events.at(event).pool, {event, event, true});
}

}  // namespace warmpool::command
