#include "heap/span_heap.hpp"

#include <gtest/gtest.h>

#include <optional>
#include <random>

namespace warmpool {
namespace {

constexpr Address kHeapBase{Bytes{1} << 40};

constexpr Extent units(Bytes first, Bytes count) {
  return {kHeapBase + first * kUnit, count * kUnit};
}

class SpanHeapTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(heap.verify() + whole.verify(), open.bytes); }

  OpenEpoch open;
  SpanHeap heap{Fit::split, open};
  SpanHeap whole{Fit::whole, open};
};

TEST_F(SpanHeapTest, TakesTheFrontOfTheSmallestSpanThatFitsAndOfEqualOnesTheLowest) {
  for (const Extent span : {units(0, 9), units(20, 4), units(30, 4), units(40, 2)}) heap.put(span);
  EXPECT_EQ(heap.take(3 * kUnit), units(20, 3));
  EXPECT_FALSE(heap.take(10 * kUnit));
  EXPECT_EQ(heap.bytes(), 16 * kUnit);
}

TEST_F(SpanHeapTest, AFreeJoinsBothItsNeighbours) {
  for (const Extent span : {units(0, 2), units(5, 2), units(2, 3)}) heap.put(span);
  EXPECT_EQ(heap.take(7 * kUnit), units(0, 7));
}

TEST_F(SpanHeapTest, TheSpanAtTheFrontierIsUsedLast) {
  heap.put(units(0, 100));
  heap.put(units(200, 2));
  heap.set_frontier(units(200, 2).end());
  EXPECT_EQ(heap.take(kUnit), units(0, 1));
  EXPECT_EQ(heap.take(99 * kUnit), units(1, 99));
  EXPECT_EQ(heap.take(kUnit), units(200, 1));
}

TEST_F(SpanHeapTest, AnAlignedBlockLeavesBothEndsOfItsSpanFree) {
  heap.put(units(1, 20));
  EXPECT_EQ(heap.take(Request{2 * kUnit, 8 * kUnit}), units(8, 2));
  EXPECT_EQ(heap.take(7 * kUnit), units(1, 7));
  EXPECT_EQ(heap.take(11 * kUnit), units(10, 11));
}

TEST_F(SpanHeapTest, ASmallFreeBesideFinishedMemoryLeavesThatFinished) {
  heap.insert(Span::finished(units(1, 1000)));
  heap.put(units(0, 1));
  EXPECT_EQ(open.bytes, kUnit);
  EXPECT_EQ(heap.take(kUnit), units(0, 1));
  EXPECT_EQ(heap.spans().at(0).latest, Epoch::finished);
}

TEST_F(SpanHeapTest, AnInsertedSpanIsFoundHoweverCrowdedItsBinIs) {
  heap.insert(Span::finished(units(0, 4096)));
  for (Bytes i = 1; i <= 2 * Bins::kMostCompared; ++i) heap.put(units(i * 5000, 4096));
  heap.insert(Span::finished(units(4096, 1)));
  EXPECT_EQ(heap.take(4097 * kUnit), units(0, 4097));
}

TEST_F(SpanHeapTest, WholeSpansAreNotJoinedAndServeRequestsUpToAnEighthSmaller) {
  whole.put(units(0, 64));
  whole.put(units(64, 64));
  EXPECT_FALSE(whole.take(65 * kUnit));
  EXPECT_FALSE(whole.take(55 * kUnit));
  EXPECT_EQ(whole.take(56 * kUnit), units(0, 64));
  EXPECT_FALSE(whole.take(Request{60 * kUnit, 128 * kUnit}));
  EXPECT_EQ(whole.take(Request{60 * kUnit, 64 * kUnit}), units(64, 64));
}

// Follows a heap unit by unit. It is small, so that no bin outgrows the heap's bounded search.
class Model {
 public:
  explicit Model(unsigned seed) : random_(seed) {
    for (Bytes first = 0; first < kUnits; first += 16) live_.push_back(units(first, 16));
  }

  void step() {
    const auto choice = random_() % 16;
    if (choice == 0) {
      open_ = {next(open_.epoch), 0};
    } else if (choice < 6) {
      take();
    } else if (choice < 8) {
      take_aligned();
    } else if (choice < 9) {
      cut();
    } else if (!live_.empty()) {
      give_back(choice < 11);
    }
  }

  void compare() const {
    ASSERT_EQ(heap_.verify(), open_.bytes);
    Bytes free_bytes = 0;
    for (const Extent run : runs()) free_bytes += run.size;
    ASSERT_EQ(heap_.bytes(), free_bytes);
    for (const Span& span : heap_.spans()) expect_never_early(span);
  }

 private:
  static constexpr Bytes kUnits = 256;

  static Bytes index_of(Address address) { return (address - kHeapBase) / kUnit; }

  // A later epoch than the true one only delays reuse; an earlier one is a race.
  void expect_never_early(const Span& span) const {
    for (Address at = span.extent.begin; at < span.extent.end(); at = at + kUnit) {
      ASSERT_GE(span.recent.contains(at) ? span.latest : span.earlier,
                freed_in_[index_of(at)].value_or(Epoch::last));
    }
  }

  [[nodiscard]] std::vector<Extent> runs() const {
    std::vector<Extent> found;
    for (Bytes unit = 0; unit < kUnits; ++unit) {
      if (!freed_in_[unit]) continue;
      if (unit == 0 || !freed_in_[unit - 1]) found.push_back(units(unit, 0));
      found.back().size += kUnit;
    }
    return found;
  }

  void mark(Extent extent, std::optional<Epoch> epoch) {
    for (Bytes unit = index_of(extent.begin); unit < index_of(extent.end()); ++unit) {
      ASSERT_NE(freed_in_.at(unit).has_value(), epoch.has_value());
      freed_in_[unit] = epoch;
    }
    if (extent && !epoch) live_.push_back(extent);
  }

  void take() {
    const Bytes size = (1 + random_() % 24) * kUnit;
    Extent best;
    for (const Extent run : runs()) {
      if (run.size >= size && (!best || run.size < best.size)) best = run;
    }
    const Extent block = heap_.take(size);
    ASSERT_EQ(block, (best ? Extent{best.begin, size} : Extent{}));
    if (block) mark(block, std::nullopt);
  }

  void take_aligned() {
    const Request request{(1 + random_() % 12) * kUnit, 2 * kUnit << random_() % 4};
    bool fits = false;
    for (const Extent run : runs()) {
      fits |= round_up(run.begin, request.alignment) + request.size <= run.end();
    }
    const Extent block = heap_.take(request);
    ASSERT_EQ(block.size, fits ? request.size : 0);
    ASSERT_EQ(number(block.begin) % request.alignment, 0U);
    if (block) mark(block, std::nullopt);
  }

  void cut() {
    const std::vector<Extent> all = runs();
    if (all.empty()) return;
    const Extent run = all[random_() % all.size()];
    const Bytes skipped = random_() % (run.size / kUnit);
    const Extent part =
        units(index_of(run.begin) + skipped, 1 + random_() % (run.size / kUnit - skipped));
    const Span span = heap_.cut(run.begin, part);
    ASSERT_EQ(span.extent, part);
    expect_never_early(span);
    mark(part, std::nullopt);
  }

  void give_back(bool in_any_epoch) {
    std::swap(live_[random_() % live_.size()], live_.back());
    const Extent block = live_.back();
    live_.pop_back();
    Epoch epoch = open_.epoch;
    if (in_any_epoch) {
      epoch = Epoch{random_() % static_cast<std::uint64_t>(next(epoch))};
      heap_.insert(Span::freed(block, epoch));
    } else {
      heap_.put(block);
    }
    mark(block, epoch);
  }

  std::mt19937_64 random_;
  OpenEpoch open_;
  SpanHeap heap_{Fit::split, open_};
  std::array<std::optional<Epoch>, kUnits> freed_in_{};  // Empty for a live unit.
  std::vector<Extent> live_;
};

TEST(SpanHeapModel, PlacesByBestFitAndNeverDatesAFreeTooEarly) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Model model(seed);
    for (int step = 0; step < 1000; ++step) {
      model.step();
      model.compare();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
  }
}

}  // namespace
}  // namespace warmpool
