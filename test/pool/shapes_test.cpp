// The bound holds, and no block is reused early, in workloads whose shape is drawn from a seed.
#include <cmath>
#include <deque>
#include <random>
#include <semaphore>

#include "pool/fixture.hpp"
#include "pool/threads.hpp"

namespace warmpool {
namespace {

using Random = std::mt19937_64;

template <typename T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

bool happens(Random& random, double chance) { return std::bernoulli_distribution(chance)(random); }

struct Shape {
  explicit Shape(Random& random)
      : pinned(happens(random, 0.2)),
        threads(one_of<std::size_t>(random, {1, 1, 2, 4, 16})),
        streams(one_of<std::size_t>(random, {1, 2, 3, 8, 16, 64})),
        live_blocks(one_of<std::size_t>(random, {1, 4, 16, 64})),
        most_bytes(pinned ? one_of(random, {kMiB, 8 * kMiB})
                          : one_of(random, {kMiB, 16 * kMiB, 64 * kMiB, 512 * kMiB})),
        size_range(one_of(random, {1.0, 1.5, 64.0, 16384.0})),
        drift(one_of(random, {1.0, 1.0, 8.0, 0.125})),
        burst(one_of(random, {1, 10, 200})),
        handed_share(one_of(random, {0.0, 0.25, 1.0})),
        recorded_share(one_of(random, {0.0, 0.0, 0.3})),
        steps_ahead(one_of(random, {1, 50, 1'000'000})),
        death_chance(one_of(random, {0.0, 0.0, 0.002, 0.05})) {}

  bool pinned;
  std::size_t threads;
  std::size_t streams;
  std::size_t live_blocks;
  Bytes most_bytes;
  double size_range;  // The largest size over the smallest.
  double drift;       // The last sizes over the first.
  int burst;          // The steps for which a thread stays on one stream.
  double handed_share;
  double recorded_share;
  int steps_ahead;  // Of the device, unless the pool waits for it.
  double death_chance;
};

// Runs the steps one at a time, on the threads that the seed picks, so that a failure repeats.
class Workload {
 public:
  static constexpr int kSteps = 4000;

  Workload(Pool& pool, const Shape& shape, Random& random)
      : pool_(pool), shape_(shape), random_(random), blocks_(shape.live_blocks) {
    while (streams_.size() < shape.streams) streams_.push_back(PoolTest::new_stream());
  }

  void run() {
    std::deque<std::binary_semaphore> turns;
    std::vector<std::future<void>> threads;
    while (turns.size() < shape_.threads) turns.emplace_back(0);
    for (std::size_t i = 0; i < shape_.threads; ++i) {
      threads.push_back(start([&, i] {
        for (turns[i].acquire(); step_ < kSteps; turns[i].acquire()) {
          run_burst();
          turns[random_() % turns.size()].release();
        }
        if (++ended_ < turns.size()) turns[(i + 1) % turns.size()].release();
      }));
    }
    turns[0].release();
    for (std::future<void>& thread : threads) thread.get();
  }

 private:
  struct Block {
    void* data = nullptr;
    Bytes bytes = 0;
    std::size_t stream = 0;
  };

  void run_burst() {
    const std::size_t stream = random_() % streams_.size();
    for (int i = 0; i < shape_.burst; ++i, ++step_) {
      Block& block = blocks_[random_() % blocks_.size()];
      if (block.data != nullptr) free(block);
      block = allocate(stream);
      if (step_ % shape_.steps_ahead == 0) sim::finish_all();
    }
    if (happens(random_, shape_.death_chance * shape_.burst / (1.0 + shape_.burst / 20.0))) {
      replace(stream);
    }
  }

  Block allocate(std::size_t stream) {
    const double progress = static_cast<double>(step_) / kSteps;
    const double scale = std::pow(shape_.drift, shape_.drift > 1 ? progress - 1 : progress) /
                         std::pow(shape_.size_range, std::uniform_real_distribution()(random_));
    const Bytes bytes = 1 + static_cast<Bytes>(static_cast<double>(shape_.most_bytes) * scale);
    void* data =
        shape_.pinned ? pool_.allocate_pinned(bytes) : pool_.allocate(bytes, streams_[stream]);
    if (shape_.pinned) sim::host_use(data, bytes);
    sim::use(streams_[stream], data, bytes);
    return {data, bytes, stream};
  }

  void free(const Block& block) {
    CUstream on = streams_[block.stream];
    if (happens(random_, shape_.handed_share)) on = use_elsewhere(block, on);
    if (shape_.pinned) return pool_.deallocate_pinned(block.data, on);
    if (happens(random_, shape_.recorded_share)) {
      pool_.record_use(block.data, use_elsewhere(block, on));
    }
    pool_.deallocate(block.data, on);
  }

  CUstream use_elsewhere(const Block& block, CUstream from) {
    CUstream to = streams_[random_() % streams_.size()];
    PoolTest::order(from, to);
    sim::use(to, block.data, block.bytes);
    return to;
  }

  // The heir is ordered behind the dying stream, so it can take over the live blocks.
  void replace(std::size_t stream) {
    CUstream heir = PoolTest::new_stream();
    PoolTest::order(streams_[stream], heir);
    EXPECT_OK(cuStreamDestroy(std::exchange(streams_[stream], heir)));
  }

  Pool& pool_;
  const Shape shape_;
  Random& random_;
  std::vector<CUstream> streams_;
  std::vector<Block> blocks_;
  int step_ = 0;
  std::size_t ended_ = 0;
};

class Shapes : public PoolTest, public testing::WithParamInterface<std::uint64_t> {};

// SHAPE_SEEDS=5000 tries more.
std::uint64_t seeds() {
  const char* count = std::getenv("SHAPE_SEEDS");  // NOLINT(concurrency-mt-unsafe): before main
  return count != nullptr ? std::stoull(count) : 32;
}
INSTANTIATE_TEST_SUITE_P(Seed, Shapes, testing::Range<std::uint64_t>(0, seeds()));

TEST_P(Shapes, StayInsideTheBound) {
  Random random(GetParam());
  const Shape shape(random);
  // Simulated work would otherwise stay pending for hundreds of polls in each of the pool's waits.
  sim::on_call("cuEventQuery", [polls = std::make_shared<std::atomic<int>>(0)] {
    if (++*polls % 64 == 0) sim::finish_all();
  });
  Workload(pool(), shape, random).run();
  const Stats stats = shape.pinned ? pool().pinned_stats() : pool().stats();
  EXPECT_LE(stats.peak_reserved_bytes, 2 * stats.peak_live_bytes + 256 * kMiB);
  EXPECT_EQ(stats.context_waits, 0U);
}

}  // namespace
}  // namespace warmpool
