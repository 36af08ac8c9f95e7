#include "report/colours.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "report/largest.hpp"

namespace warmpool::report {
namespace {

// A holder that is always there covers more of the chart than one with a brief, higher peak.
constexpr double kWeightOfMean = 4;

struct HolderLife {
  HolderKey key{};
  Bytes live = 0;
  Bytes most = 0;
  double freed = 0;
  double mean = 0;  // Of its live bytes, over the pool's events.
};

struct HolderLives {
  std::vector<HolderLife> holders;  // In order of appearance.
  // A free may be on another stream than its allocation, so it does not tell its holder.
  std::vector<std::uint32_t> holder_of_block;
};

HolderLives follow_holders(const PoolRun& run, const Holders& holders) {
  HolderLives lives{{}, std::vector<std::uint32_t>(run.recording().blocks)};
  std::unordered_map<HolderKey, std::uint32_t> numbers;
  for (std::uint32_t position = 0; position < run.size(); ++position) {
    const RecordedEvent& event = run[position];
    const double part_of_mean =
        static_cast<double>(event.bytes) * (run.size() - position) / run.size();
    if (event.op == Op::allocate) {
      const auto [entry, is_new] = numbers.try_emplace(holders.key_of(origin_of(event)),
                                                       static_cast<std::uint32_t>(numbers.size()));
      if (is_new) lives.holders.push_back({entry->first});
      HolderLife& life = lives.holders[lives.holder_of_block[event.block] = entry->second];
      life.most = std::max(life.most, life.live += event.bytes);
      life.mean += part_of_mean;
    } else if (event.op == Op::free) {
      HolderLife& life = lives.holders[lives.holder_of_block[event.block]];
      life.live -= event.bytes;
      life.mean -= part_of_mean;
      life.freed += static_cast<double>(event.bytes);
    }
  }
  return lives;
}

// The chart stacks the colours from the first up. Holders that free their memory again and again go
// on top, so that they do not shake the steady ones, and a leak shows as a clean wedge.
std::vector<std::uint32_t> choose_coloured(const std::vector<HolderLife>& lives, Bytes most_live) {
  Largest<double, std::uint32_t> largest(kColours);
  for (std::uint32_t number = 0; number < lives.size(); ++number) {
    const HolderLife& life = lives[number];
    if (deserves_colour(life.most, most_live)) {
      largest.offer(static_cast<double>(life.most) + kWeightOfMean * life.mean, number);
    }
  }
  std::vector<std::uint32_t> chosen = largest.take();
  std::ranges::sort(chosen, {}, [&](std::uint32_t number) {
    const HolderLife& life = lives[number];
    const auto most = static_cast<double>(life.most);
    const bool is_steady = life.freed < 1.5 * most;
    return std::tuple(!is_steady, is_steady ? 0 : -life.mean, number);
  });
  return chosen;
}

}  // namespace

void add_colours(const PoolRun& run, Names& names, PoolReport& pool) {
  const HolderLives lives = follow_holders(run, names.holders());
  std::vector<std::uint32_t> colour_of(lives.holders.size(), kColours);
  for (const std::uint32_t number : choose_coloured(lives.holders, run.peak_live())) {
    if (names.holder(lives.holders[number].key) != kNone) colour_of[number] = pool.coloured++;
  }

  std::array<Bytes, kColours> live{};
  std::uint32_t position = 0;
  for (Column& column : pool.columns) {
    for (; position <= column.last_position; ++position) {
      const RecordedEvent& event = run[position];
      if (event.op == Op::allocate || event.op == Op::free) {
        const std::uint32_t colour = colour_of[lives.holder_of_block[event.block]];
        if (colour < kColours) live[colour] += event.op == Op::free ? -event.bytes : event.bytes;
      }
      if (position == column.position) column.coloured = live;
    }
    column.last_coloured = live;
  }
}

}  // namespace warmpool::report
