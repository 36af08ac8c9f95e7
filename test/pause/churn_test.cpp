// Random programs that mix pauses with every way to free, under a limit that moves pages.
#include <list>
#include <random>

#include "pause/fixture.hpp"
#include "pool/arena/census_taker.hpp"
#include "pool/graph.hpp"

namespace warmpool {
namespace {

class RegionChurn : public RegionTest, public testing::WithParamInterface<unsigned> {
 protected:
  static constexpr std::size_t kPlaces = 3;  // The first is outside regions.
  static constexpr Bytes kMarked = 256;      // At each end of a block.

  struct Live {
    void* block;
    Bytes bytes;
    std::size_t place;
    CUstream own;
    unsigned char value;
  };

  struct Captured {
    template <typename Body>
    Captured(std::size_t its_place, CUstream on, Body body) : place(its_place), graph(on, body) {}
    std::size_t place;
    Graph graph;
  };

  detail::KindPool& memory() { return detail::LocalPool::of(pool()).device_memory(); }
  std::size_t below(std::size_t end) { return random() % end; }
  CUstream any_stream() { return below(2) == 0 ? stream : other; }
  Bytes any_size() { return 2 * kMarked + below(Bytes{512} << below(16)); }
  [[nodiscard]] std::string name_at(std::size_t place) const {
    return place == 0 ? "" : name + std::to_string(place);
  }
  static void* end_of(const Live& each) {
    return static_cast<char*>(each.block) + each.bytes - kMarked;
  }

  static void mark(const Live& each) {
    for (void* part : {each.block, end_of(each)})
      EXPECT_OK(cuMemsetD8Async(device(part), each.value, kMarked, each.own));
  }

  void check(const Live& each) {
    order(each.own, other);
    for (void* part : {each.block, end_of(each)}) EXPECT_TRUE(is_filled(part, kMarked, each.value));
  }

  void allocate(std::size_t place) {
    const Region region(name_at(place));
    Live made{nullptr, any_size(), place, any_stream(), static_cast<unsigned char>(random())};
    made.block = busy_block(made.bytes, made.own);
    mark(live.emplace_back(made));
  }

  void free_one() {
    std::swap(live[below(live.size())], live.back());
    const Live each = live.back();
    live.pop_back();
    if (!paused.at(each.place)) {
      if (below(2) == 0) check(each);
      sim::use(each.own, each.block, each.bytes);
      if (below(4) == 0) lend_briefly(each);
    }
    const std::size_t way = below(8);
    if (way == 0) return pool().deallocate(each.block);
    if (way == 1) return memory().deallocate_behind_all(each.block);
    if (way <= 3) return memory().deallocate_on_own_stream(each.block);
    pool().deallocate(each.block, each.own);
  }

  void lend_briefly(const Live& each) {
    CUstream borrower = nullptr;
    EXPECT_OK(cuStreamCreate(&borrower, CU_STREAM_NON_BLOCKING));
    memory().lend(each.block, borrower);
    order(each.own, borrower);
    sim::use(borrower, each.block, each.bytes);
    EXPECT_OK(cuStreamDestroy(borrower));
  }

  void capture(std::size_t place) {
    if (graphs.size() == 2) graphs.pop_front();
    const Region region(name_at(place));
    graphs.emplace_back(place, stream, [&] {
      try {
        for (int i = 0; i < 3; ++i) use_and_free(any_size(), stream);
      } catch (const OutOfMemory&) {
        return;  // The graph has what was captured before.
      }
    });
  }

  void change(std::size_t place) {
    const bool keeps = below(4) != 0;
    if (!paused.at(place)) {
      pause(name_at(place), keeps ? Contents::keep : Contents::drop);
      paused.at(place) = true;
      dropped.at(place) = !keeps;
      return;
    }
    resume(name_at(place));
    paused.at(place) = false;
    for (const Live& each : live) {
      if (each.place == place) dropped.at(place) ? mark(each) : check(each);
    }
  }

  void step() {
    const std::size_t place = below(kPlaces);
    const std::size_t kind = below(100);
    if (kind < 45) {
      if (!paused.at(place)) allocate(place);
    } else if (kind < 80) {
      if (live.size() > 12) free_one();
    } else if (kind < 87) {
      if (place != 0) change(place);
    } else if (kind < 89) {
      if (!paused.at(place)) capture(place);
    } else if (kind < 94) {
      for (const Captured& each : graphs) {
        if (!paused.at(each.place)) each.graph.launch(stream);
      }
    } else if (kind < 96) {
      below(2) == 0 ? pool().trim() : pool().trim_pinned();
    } else {
      memory().visit_arenas([](Arenas& each) {
        if (Arena* arena = each.latest()) take_census(arena->tiers, false);
      });
    }
  }

  std::mt19937 random{GetParam()};
  std::vector<Live> live;
  std::list<Captured> graphs;
  std::array<bool, kPlaces> paused{};
  std::array<bool, kPlaces> dropped{};
};
INSTANTIATE_TEST_SUITE_P(, RegionChurn, testing::Range(0U, 4U));

TEST_P(RegionChurn, KeepsEveryBlockWholeAndLosesNoMemory) {
  settings.limit = 64 * kMiB;
  settings.compact = GetParam() % 2 == 1;
  for (std::size_t place = 1; place < kPlaces; ++place) const Region known(name_at(place));
  for (int turn = 0; turn < 1000 && !HasFailure(); ++turn) {
    try {
      step();
    } catch (const OutOfMemory&) {
      for (int i = 0; i < 4 && !live.empty(); ++i) free_one();
    }
  }
  graphs.clear();
  while (!live.empty()) free_one();
  for (std::size_t place = 1; place < kPlaces; ++place) {
    if (paused.at(place)) resume(name_at(place));
  }
  pool().trim();
  EXPECT_EQ(pool().stats().reserved_bytes, 0U);
  EXPECT_EQ(pool().pinned_stats().live_bytes, 0U);
}

}  // namespace
}  // namespace warmpool
