// Captures with many temporaries, and groups of many graphs. test/cost counts their instructions.
#include <deque>
#include <random>

#include "pool/fixture.hpp"
#include "pool/graph.hpp"
#include "pool/graph/temporaries.hpp"

namespace warmpool {
namespace {

constexpr Bytes kTemporarySize = 4 * kMiB;
// More graphs than keep holds of their own, and more pieces than a search of the runs looks at.
constexpr int kManyGraphs = 12;
constexpr int kManyPieces = 100;

class ManyGraphs : public BackingTest {
 protected:
  void join(CUstream on, std::uint64_t group = 1) {
    pool().share_graph_memory(on, GraphGroup{group});
  }

  // Adds graphs of group 1 with one temporary each, and returns the last one's.
  void* add_graphs(int count, CUstream on) {
    void* temporary = nullptr;
    const auto body = [&] {
      join(on);
      temporary = use_and_free(kTemporarySize, on);
    };
    for (int i = 0; i < count; ++i) graphs.emplace_back(on, body, CU_STREAM_CAPTURE_MODE_RELAXED);
    return temporary;
  }

  // Leaves many small temporaries that only `fork` can use, with live blocks between them.
  void make_holes(CUstream fork) {
    std::vector<void*> holes;
    for (int i = 0; i < kManyPieces; ++i) {
      holes.push_back(busy_block(kTemporarySize, fork));
      busy_block(kTemporarySize, fork);
    }
    for (void* hole : holes) pool().deallocate(hole, fork);
  }

  Bytes held_after_trim() {
    pool().trim();
    return pool().stats().graph_bytes;
  }

  Arena& arena() { return *detail::LocalPool::of(pool()).device_memory().arenas().latest(); }

  void TearDown() override {
    graphs.clear();
    EXPECT_EQ(held_after_trim(), 0U);
    EXPECT_EQ(pool().stats().graphs, 0U);
    BackingTest::TearDown();
  }

  std::deque<Graph> graphs;
};
ON_BOTH_BACKINGS(ManyGraphs);

TEST_P(ManyGraphs, AnyOneGraphOfALargeGroupKeepsTheTemporary) {
  for (std::size_t survivor = 0; survivor < kManyGraphs; ++survivor) {
    add_graphs(kManyGraphs, stream);
    for (Graph& graph : graphs) {
      if (&graph != &graphs[survivor]) graph.destroy();
      ASSERT_EQ(held_after_trim(), kTemporarySize) << survivor;
    }
    graphs[survivor].launch(stream);
    graphs.clear();
    EXPECT_EQ(held_after_trim(), 0U);
  }
}

TEST_P(ManyGraphs, AnOutputInSharedMemoryIsKeptUntilItsLastUserIsGone) {
  void* const temporary = add_graphs(kManyGraphs, stream);
  void* output = nullptr;
  graphs.emplace_back(stream, [&] {
    join(stream);
    output = busy_block(kTemporarySize, stream);
  });
  EXPECT_EQ(output, temporary);
  pool().deallocate(output, stream);
  for (; !graphs.empty(); graphs.pop_back()) {
    ASSERT_EQ(held_after_trim(), kTemporarySize) << graphs.size();
    graphs.front().launch(stream);
  }
}

TEST_P(ManyGraphs, TwoCapturesOfAGroupUnderWayAtOnceShareATemporary) {
  void* const temporary = add_graphs(kManyGraphs, stream);
  const auto take_turns = [&] {
    join(stream);
    join(other);
    for (int i = 0; i < 20; ++i)
      EXPECT_EQ(use_and_free(kTemporarySize, i % 2 == 0 ? stream : other), temporary);
  };
  const Graph outer(stream, [&] { Graph(other, take_turns).destroy(); });
  outer.launch(stream);
}

TEST_P(ManyGraphs, AForksTemporaryStaysUnorderedWhileOtherCapturesUseIt) {
  for (const int others : {1, kManyGraphs}) {
    CUstream elsewhere = new_stream();
    void* unordered = nullptr;
    Graph graph(stream, [&] {
      join(stream);
      order(stream, other);
      void* const forked = use_and_free(kTemporarySize, other);
      EXPECT_EQ(add_graphs(others, elsewhere), forked);
      join(stream);  // Joining again must not make it a newcomer.
      unordered = busy_block(kTemporarySize, stream);
      EXPECT_NE(unordered, forked);
      order(other, stream);
    });
    graph.launch(stream);
    pool().deallocate(unordered, stream);
    graph.destroy();
    graphs.clear();
    EXPECT_EQ(held_after_trim(), 0U);
  }
}

TEST_P(ManyGraphs, ACaptureThatChangesItsGroupDoesNotPassOnTheOldGroupsMemory) {
  void* const temporary = add_graphs(kManyGraphs, stream);
  while (graphs.size() > 1) graphs.pop_back();
  Graph(stream, [&] {
    join(stream);
    void* const block = busy_block(kTemporarySize, stream);
    EXPECT_EQ(block, temporary);
    join(stream, 2);
    pool().deallocate(block, stream);
  }).destroy();
  const Graph stranger(stream, [&] {
    join(stream, 2);
    EXPECT_NE(use_and_free(kTemporarySize, stream), temporary);
  });
  EXPECT_EQ(held_after_trim(), 2 * kTemporarySize);
  graphs.clear();
  EXPECT_EQ(held_after_trim(), kTemporarySize);
}

TEST_P(ManyGraphs, ARollingGroupLeaksNeitherMemoryNorCaptures) {
  add_graphs(1, stream);  // This graph stays.
  std::vector<std::weak_ptr<Capture>> captures;
  std::deque<Graph> rolling;
  for (int i = 0; i < 300; ++i) {
    rolling.emplace_back(stream, [&] {
      join(stream);
      use_and_free(kTemporarySize, stream);
      captures.emplace_back(arena().tiers.graphs.locate(stream)->capture);
    });
    if (rolling.size() > kManyGraphs) rolling.pop_front();
    ASSERT_EQ(held_after_trim(), kTemporarySize);
  }
  const auto remembered = std::count_if(captures.begin(), captures.end(),
                                        [](const auto& capture) { return !capture.expired(); });
  EXPECT_EQ(remembered, kManyGraphs);
  graphs.front().launch(stream);
}

TEST_P(ManyGraphs, AStreamFindsItsOwnTemporaryBehindManyOfAForks) {
  const Graph graph(stream, [&] {
    order(stream, other);
    void* const own = busy_block(2 * kTemporarySize, stream);
    make_holes(other);
    pool().deallocate(own, stream);
    const Bytes bytes = is_mapped() ? kTemporarySize : 2 * kTemporarySize;
    for (int i = 0; i < 10; ++i) EXPECT_EQ(use_and_free(bytes, stream), own);
    order(other, stream);
  });
  graph.launch(stream);
}

TEST_P(ManyGraphs, AStreamsOwnTemporaryStillWaitsForARecordedUse) {
  const Graph graph(stream, [&] {
    void* const own = busy_block(kTemporarySize, stream);
    order(stream, other);
    make_holes(other);
    pool().record_use(own, other);
    sim::use(other, own, kTemporarySize);
    pool().deallocate(own, stream);
    EXPECT_NE(busy_block(kTemporarySize, stream), own);
    order(other, stream);
  });
  graph.launch(stream);
}

// The block at the start of the smallest run that fits, found by looking at every piece.
Extent best_fit(std::vector<Extent> pieces, Bytes size) {
  std::sort(pieces.begin(), pieces.end(), [](Extent a, Extent b) { return a.begin < b.begin; });
  std::vector<Extent> runs;
  for (const Extent piece : pieces) {
    if (runs.empty() || runs.back().end() != piece.begin) runs.push_back({piece.begin, 0});
    runs.back().size += piece.size;
  }
  Extent best;
  for (const Extent run : runs) {
    if (run.size >= size && (!best || run.size < best.size)) best = run;
  }
  return best ? Extent{best.begin, size} : best;
}

bool always(const Holds& /*holds*/) { return true; }

TEST(TemporaryPlacement, IsBestFitWhenEveryPieceIsUsable) {
  Temporaries temporaries;
  std::mt19937 random(1);
  std::vector<Extent> live(300);
  Address top{kGiB};
  for (int i = 0; i < 5000; ++i) {
    Extent& block = live[random() % live.size()];
    if (block) {
      temporaries.put(std::exchange(block, {}), 0, {});
      continue;
    }
    const Bytes size = (2 + random() % 30) * kMiB;
    std::vector<Extent> pieces;
    temporaries.list(pieces);
    block = temporaries.find({size}, Fit::split, 0, always);
    ASSERT_EQ(block, best_fit(pieces, size));
    if (block) {
      temporaries.take(block);
    } else {
      block = {std::exchange(top, top + size), size};
    }
  }
}

TEST(TemporaryPlacement, FindsAnAlignedPieceBehindManyThatAreNot) {
  for (const Fit fit : {Fit::split, Fit::whole}) {
    Temporaries temporaries;
    for (Bytes i = 0; i < kManyPieces; ++i)
      temporaries.put({Address{kGiB + 2 * i * kTemporarySize + kUnit}, kTemporarySize}, 0, {});
    const Extent aligned{Address{4 * kGiB}, kTemporarySize};
    temporaries.put(aligned, 0, {});
    EXPECT_EQ(temporaries.find({kTemporarySize, kMiB}, fit, 1, always), aligned);
  }
}

TEST(TemporaryPlacement, SkipsAnUnusablePieceInsideARun) {
  Holds marked;
  marked.of(std::make_shared<Capture>(1, Capture::Serial{1}));
  const auto unmarked = [](const Holds& holds) { return holds.all().empty(); };
  Temporaries temporaries;
  const Address begin{kGiB};
  for (Bytes i = 0; i < 6; ++i)
    temporaries.put({begin + i * kTemporarySize, kTemporarySize}, 0, i == 2 ? marked : Holds());
  EXPECT_EQ(temporaries.find({3 * kTemporarySize}, Fit::split, 0, unmarked).begin,
            begin + 3 * kTemporarySize);
  EXPECT_FALSE(temporaries.find({4 * kTemporarySize}, Fit::split, 0, unmarked));
}

}  // namespace
}  // namespace warmpool
