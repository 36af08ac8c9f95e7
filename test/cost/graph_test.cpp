// What a capture's calls cost does not follow the number of temporaries or of graphs.
#include "pool/graph.hpp"

#include <deque>

#include "cost/steps.hpp"
#include "pool/fixture.hpp"

namespace warmpool {
namespace {

constexpr Bytes kSize = 2 * kMiB;

class GraphCosts : public PoolTest {
 protected:
  void SetUp() override {
    PoolTest::SetUp();
    if (!count_steps([] {})) GTEST_SKIP() << "this processor cannot be made to step";
  }

  // Of an allocation and its free on `stream`, once the pool has a temporary for it.
  unsigned steps_of_a_pair() {
    use_and_free(kSize, stream);
    return count_steps([&] { pool().deallocate(pool().allocate(kSize, stream), stream); })
        ->instructions;
  }

  unsigned steps_beside_holes(std::size_t count, CUstream freed_on) {
    unsigned steps = 0;
    const Graph graph(stream, [&] {
      order(stream, other);
      std::vector<void*> blocks(2 * count);
      for (void*& block : blocks) block = pool().allocate(kSize, freed_on);
      sim::use(freed_on, blocks[0], kSize);
      for (std::size_t i = 0; i < count; ++i) pool().deallocate(blocks[2 * i], freed_on);
      steps = steps_of_a_pair();
      order(other, stream);
    });
    return steps;
  }

  // Each graph has a temporary and a freed output. The group may be none.
  void grow_to(std::size_t count, GraphGroup group) {
    while (graphs.size() < count) {
      void* output = nullptr;
      graphs.emplace_back(stream, [&] {
        if (group != GraphGroup{}) pool().share_graph_memory(stream, group);
        output = busy_block(512, stream);
        use_and_free(kSize, stream);
      });
      pool().deallocate(output, stream);
    }
  }

  unsigned steps_in_a_group_of(std::size_t count) {
    grow_to(count, GraphGroup{1});
    unsigned steps = 0;
    graphs.emplace_back(stream, [&] {
      pool().share_graph_memory(stream, GraphGroup{1});
      steps = steps_of_a_pair();
    });
    return steps;
  }

  unsigned steps_to_collect_one_of(std::size_t count, GraphGroup group) {
    grow_to(count, group);
    GraphMemory& memory =
        detail::LocalPool::of(pool()).device_memory().arenas().latest()->tiers.graphs;
    graphs.pop_front();
    EXPECT_TRUE(memory.has_news());
    std::vector<GraphMemory::Released> released;
    const unsigned steps = count_steps([&] { released = memory.collect(); })->instructions;
    // Back to a graph that lives, so that the pool does not lose the memory.
    graphs.emplace_back(stream, [&] {
      for (const GraphMemory::Released& each : released) {
        Holds holds;
        holds.of(memory.locate(stream)->capture);
        memory.keep(each.extent, holds, each.points);
      }
    });
    return steps;
  }

  std::deque<Graph> graphs;
};

TEST_F(GraphCosts, AnAllocationDoesNotWalkTheTemporaries) {
  const unsigned few = steps_beside_holes(100, stream);
  EXPECT_LE(steps_beside_holes(2000, stream), 2 * few);
}

TEST_F(GraphCosts, AnAllocationDoesNotWalkAForksTemporaries) {
  const unsigned few = steps_beside_holes(100, other);
  EXPECT_LE(steps_beside_holes(2000, other), 2 * few);
}

TEST_F(GraphCosts, AnAllocationDoesNotWalkTheGroup) {
  const unsigned few = steps_in_a_group_of(10);
  EXPECT_LE(steps_in_a_group_of(500), 2 * few);
}

TEST_F(GraphCosts, CollectingAGraphDoesNotWalkItsGroup) {
  const unsigned few = steps_to_collect_one_of(10, GraphGroup{1});
  EXPECT_LE(steps_to_collect_one_of(500, GraphGroup{1}), 2 * few);
}

TEST_F(GraphCosts, CollectingAGraphDoesNotWalkTheOthers) {
  const unsigned few = steps_to_collect_one_of(10, {});
  EXPECT_LE(steps_to_collect_one_of(500, {}), 2 * few);
}

}  // namespace
}  // namespace warmpool
