// Sixteen threads whose calls are timed one by one, from the allocator's first.
#include <array>
#include <atomic>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "harness/cell.hpp"
#include "harness/meter.hpp"
#include "harness/streams.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

constexpr std::size_t kThreads = 16;

/// Blocks that other threads have left for one thread to free.
class alignas(128) Inbox {
 public:
  /// False if it is full. Without a limit, a stalled thread would raise the peak of live bytes.
  bool offer(const Block& block) {
    const std::lock_guard lock(mutex_);
    if (blocks_.size() == kCapacity) return false;
    blocks_.push_back(block);
    has_blocks_.store(true, std::memory_order_relaxed);
    return true;
  }

  /// Replaces the contents of `taken`.
  void take(std::vector<Block>& taken) {
    taken.clear();
    if (!has_blocks_.load(std::memory_order_relaxed)) return;
    const std::lock_guard lock(mutex_);
    taken.swap(blocks_);
    has_blocks_.store(false, std::memory_order_relaxed);
  }

 private:
  static constexpr std::size_t kCapacity = 8;

  std::mutex mutex_;
  std::vector<Block> blocks_;
  std::atomic<bool> has_blocks_ = false;  // Only spares the lock; it orders nothing.
};

struct alignas(128) Worker {
  std::mt19937_64 random;
  std::vector<Block> blocks;
  std::vector<Block> received;
  std::size_t steps = 0;
  std::size_t foreign_frees = 0;
  Inbox inbox;
};

std::vector<Worker> make_workers(std::size_t blocks_each) {
  std::vector<Worker> workers(kThreads);
  for (std::size_t i = 0; i < kThreads; ++i) {
    workers[i].random.seed(i);
    workers[i].blocks.resize(blocks_each);
  }
  return workers;
}

/// Each thread has a stream, and replaces a random one of its blocks.
struct Replacing {
  Sizes sizes;
  std::size_t live_blocks;
  bool hands_over = false;  ///< A quarter of the blocks go to other threads to be freed.
};

bool hand_over(const Streams& streams, std::vector<Worker>& workers, const Block& block) {
  std::mt19937_64& random = workers[block.stream].random;
  if (random() % 4 != 0) return false;
  // The receiver may follow a later mark than this one, which is after the allocation too.
  streams.mark(block.stream);
  const std::size_t first = random() % kThreads;
  for (std::size_t i = 0; i < kThreads; ++i) {
    const std::size_t receiver = (first + i) % kThreads;
    if (receiver != block.stream && workers[receiver].inbox.offer(block)) return true;
  }
  return false;
}

// Below a quarter if threads stall for so long that every inbox fills.
double handed_share(const std::vector<Worker>& workers) {
  std::size_t handed = 0;
  std::size_t steps = 0;
  for (const Worker& worker : workers) {
    handed += worker.foreign_frees;
    steps += worker.steps;
  }
  return static_cast<double>(handed) / static_cast<double>(steps);
}

Figures replace_blocks(const Trial& trial, const Replacing& shape, Clock::duration steady) {
  const Streams streams(trial, kThreads, {kThreads * shape.live_blocks * shape.sizes.mean()});
  std::vector<Worker> workers = make_workers(shape.live_blocks);
  const auto step = [&](std::size_t thread, Meter& meter) {
    Worker& worker = workers[thread];
    Block& block = worker.blocks[worker.random() % shape.live_blocks];
    if (block.address != nullptr && !(shape.hands_over && hand_over(streams, workers, block))) {
      streams.deallocate(meter, thread, block);
    }
    block = streams.allocate(meter, thread, shape.sizes.draw(worker.random));
    worker.inbox.take(worker.received);
    ++worker.steps;
    worker.foreign_frees += worker.received.size();
    for (const Block& foreign : worker.received) {
      streams.follow_mark(thread, foreign.stream);
      streams.deallocate(meter, thread, foreign);
    }
  };
  Figures figures = meter_steps(streams.allocator(), kThreads, {first_second(trial), steady}, step);
  if (shape.hands_over) figures["handed_share"] = handed_share(workers);
  for (Worker& worker : workers) {
    worker.inbox.take(worker.received);
    streams.discard(worker.received);
    streams.discard(worker.blocks);
  }
  return figures;
}

Figures any_stream(const Trial& trial, std::size_t stream_count, Clock::duration steady) {
  constexpr Sizes kSizes{4 * kKiB, kMiB};
  constexpr std::size_t kTaskBlocks = 4;
  const Streams streams(trial, stream_count, {kThreads * kTaskBlocks * kSizes.most});
  std::vector<Worker> workers = make_workers(0);
  const auto task = [&](std::size_t thread, Meter& meter) {
    std::mt19937_64& random = workers[thread].random;
    const std::size_t stream = random() % stream_count;
    std::array<Block, kTaskBlocks> blocks;
    for (Block& block : blocks) block = streams.allocate(meter, stream, kSizes.draw(random));
    for (const Block& block : blocks) streams.deallocate(meter, stream, block);
  };
  return meter_steps(streams.allocator(), kThreads, {first_second(trial), steady}, task);
}

}  // namespace

void add_tail_cells(Cells& cells) {
  const auto add = [&](const std::string& size, const Replacing& shape) {
    cells.push_back({"tails/16/" + size, [=](const Trial& trial) {
                       return replace_blocks(trial, shape, 10 * trial.pass_time);
                     }});
  };
  add("4KiB", {{4 * kKiB, 4 * kKiB}, 1});
  add("10MiB", {{10 * kMiB, 10 * kMiB}, 1});
  add("mixed", {kMixedSizes, kMixedLiveBlocks});
}

void add_threaded_stream_cells(Cells& cells) {
  constexpr int kSteadyPasses = 25;
  for (const bool hands_over : {false, true}) {
    cells.push_back({hands_over ? "streams/handed" : "streams/own", [=](const Trial& trial) {
                       return replace_blocks(trial, {{4 * kKiB, 64 * kMiB}, 32, hands_over},
                                             kSteadyPasses * trial.pass_time);
                     }});
  }
  for (const std::size_t count : {16U, 256U}) {
    cells.push_back({"streams/any-" + std::to_string(count), [=](const Trial& trial) {
                       return any_stream(trial, count, kSteadyPasses * trial.pass_time);
                     }});
  }
}

}  // namespace warmpool::bench
