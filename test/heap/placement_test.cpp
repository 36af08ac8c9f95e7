// Size classes, the block map, and the choice of a window to grow into.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "heap/block_map.hpp"
#include "heap/window.hpp"

namespace warmpool {
namespace {

constexpr Address kBase{Bytes{1} << 40};

TEST(SizeClass, EachSmallSizeHasTheClassOfItsBlockAndClassesAreDense) {
  Bytes block = 0;
  unsigned classes = 0;
  for (Bytes bytes = 1; bytes <= kLargestSmall; ++bytes) {
    if (bytes > block) {
      block = block_size_for(bytes);
      ++classes;
    }
    ASSERT_EQ(block_size_for(bytes), block) << bytes;
    ASSERT_EQ(size_class_of(bytes), classes - 1) << bytes;
  }
  EXPECT_EQ(classes, kSizeClasses);
  EXPECT_EQ(block, kLargestSmall);
}

TEST(SizeClass, RoundingWastesLessThanAUnitOrAnEighth) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 100'000; ++i) {
    const Bytes bytes = 1 + random() % (kLargestBlock >> (random() % 40));
    const Bytes size = block_size_for(bytes);
    ASSERT_GE(size, bytes);
    ASSERT_EQ(size % kUnit, 0U);
    ASSERT_LT(size - bytes, bytes > kLargestSmall ? kUnit : std::max(kUnit, bytes / 8 + 1));
    ASSERT_EQ(zone_of(size), zone_of(bytes));
  }
  EXPECT_EQ(block_size_for(kLargestBlock), kLargestBlock);
}

TEST(BlockMap, KnowsNothingOfAddressesThatWereNotPrepared) {
  BlockMap map;
  map.prepare({kBase, kTract}, kTinyZone);
  for (const Address address : {Address::null, kBase - 1, kBase + kTract, Address{UINT64_MAX}}) {
    EXPECT_EQ(map.find(address), nullptr);
    EXPECT_FALSE(map.at(address));
    EXPECT_FALSE(map.block_around(address));
  }
}

TEST(BlockMap, RefusesAddressesBeyondItsReach) {
  EXPECT_THROW(BlockMap().prepare({Address{Bytes{1} << 60}, kTract}, kLargeZone), std::bad_alloc);
}

TEST(BlockMap, AStampKeepsEveryLabelAndStreamAndLeavesTheRestOfTheRecord) {
  const Extent block{Address{3 * kTract - kUnit}, kLargestBlock};
  const Record full = Record(block).stamped(Stamp::of_bits(Stamp::kMask));
  for (std::size_t i = 0; i < kLabelIds; ++i) {
    const auto label = static_cast<LabelId>(i);
    const auto stream = static_cast<StreamSlot>(i / 7 % kStreamSlots);
    const Record record = full.stamped(Stamp(label) | Stamp(stream));
    ASSERT_EQ(record.stamp().label(), label);
    ASSERT_EQ(record.stamp().stream(), stream);
    ASSERT_EQ(record.size(), block.size);
    ASSERT_EQ(record.offset_in_tract(), kTract - kUnit);
    ASSERT_TRUE(record.starts_untracked_at(block.begin));
    ASSERT_FALSE(record.starts_at(block.begin + std::max(i % kUnit, Bytes{1})));
  }
}

TEST(BlockMap, ARecordHoldsTheLargestBlockAndStaysItselfWhenTracked) {
  const Record record(Extent{kBase + kUnit, kLargestBlock});
  EXPECT_TRUE(record.starts_untracked_at(kBase + kUnit));
  EXPECT_FALSE(record.tracked().starts_untracked_at(kBase + kUnit));
  EXPECT_TRUE(record.tracked().starts_at(kBase + kUnit));
  EXPECT_EQ(record.tracked().size(), kLargestBlock);
}

TEST(BlockMap, FindsPackedBlocksOfEachZoneByTheirStartsOnly) {
  constexpr std::array<Bytes, kZones + 1> kBounds = {0, 4 * kKiB, 32 * kKiB, kMiB, 9 * kMiB};
  std::mt19937_64 random(2);
  BlockMap map;
  // The same addresses serve each zone in turn, and cross from one branch to the next.
  for (const Zone zone : kAllZones) {
    const Address first = kBase - 100 * kUnit;
    map.prepare({first, 300 * kBounds[zone + 1]}, zone);
    std::vector<Extent> blocks;
    for (Address at = first; blocks.size() < 300; at = blocks.back().end()) {
      const Bytes extra = random() % 2 == 0 ? 0 : random() % (kBounds[zone + 1] - kBounds[zone]);
      map.add(blocks.emplace_back(Extent{at, block_size_for(kBounds[zone] + 1 + extra)}), Stamp());
    }
    std::vector<Extent> listed = map.live_blocks();
    std::sort(listed.begin(), listed.end(), [](Extent a, Extent b) { return a.begin < b.begin; });
    ASSERT_EQ(listed, blocks);
    for (const Extent block : blocks) {
      ASSERT_EQ(map.at(block.begin).size(), block.size);
      ASSERT_FALSE(map.at(block.begin + 1 + random() % (block.size - 1)));
      ASSERT_EQ(map.block_around(block.end() - 1), block);
      map.find(block.begin)->store(Record());
      ASSERT_FALSE(map.at(block.begin));
      ASSERT_FALSE(map.block_around(block.begin));
    }
  }
}

constexpr Bytes kPage = 4 * kUnit;

TEST(Window, NeverSpansALiveBlock) {
  std::vector<Piece> pieces = {{{kBase, kPage}}, {{kBase + kPage + kUnit, kPage}}};
  EXPECT_FALSE(cheapest_window(pieces, kPage + kUnit, kPage).extent);
  pieces.clear();
  EXPECT_FALSE(cheapest_window(pieces, kUnit, kPage).extent);
}

TEST(Window, OfEqualPlacesTheLowestWins) {
  std::vector<Piece> pieces = {{{kBase + 8 * kPage, 2 * kPage}, Piece::Kind::vacant},
                               {{kBase, 3 * kPage}, Piece::Kind::vacant}};
  EXPECT_EQ(cheapest_window(pieces, kPage, kPage).extent, (Extent{kBase, kPage}));
}

// A layout with each unit's kind spelt out. Live units are absent.
struct Layout {
  explicit Layout(std::mt19937_64& random) {
    for (Address at = kBase; at < kBase + 24 * kPage;) {
      const bool vacant = number(at) % kPage == 0 && random() % 3 != 0;
      const Extent extent{at, vacant ? (1 + random() % 2) * kPage : (1 + random() % 5) * kUnit};
      at = extent.end();
      if (random() % 7 == 0) continue;
      pieces.push_back({extent, vacant ? Piece::Kind::vacant : Piece::Kind::shared});
      for (Address unit = extent.begin; unit < at; unit = unit + kUnit) is_vacant[unit] = vacant;
    }
    std::shuffle(pieces.begin(), pieces.end(), random);
  }

  // SIZE_MAX if the window covers a live unit.
  [[nodiscard]] Bytes cost(Extent window) const {
    Bytes vacant = 0;
    const Extent pages = window.outer(kPage);
    for (Address unit = pages.begin; unit < pages.end(); unit = unit + kUnit) {
      const auto found = is_vacant.find(unit);
      if (found == is_vacant.end() && window.contains(unit)) return SIZE_MAX;
      if (found != is_vacant.end() && found->second) vacant += kUnit;
    }
    return vacant;
  }

  std::vector<Piece> pieces;
  std::map<Address, bool> is_vacant;
};

TEST(Window, IsAsCheapAsTheBestOfAllPlaces) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937_64 random(seed);
    Layout layout(random);
    const Bytes size = (1 + random() % 30) * kUnit;
    Bytes least = SIZE_MAX;
    for (const auto& unit : layout.is_vacant) {
      least = std::min(least, layout.cost({unit.first, size}));
    }
    const Window window = cheapest_window(layout.pieces, size, kPage);
    ASSERT_EQ(window.extent.size, least == SIZE_MAX ? 0 : size) << "seed " << seed;
    if (!window.extent) continue;
    ASSERT_EQ(window.vacant, least) << "seed " << seed;
    ASSERT_EQ(layout.cost(window.extent), least) << "seed " << seed;
  }
}

}  // namespace
}  // namespace warmpool
