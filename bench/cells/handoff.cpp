// One thread allocates on its stream, and another frees on a second stream.
#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "harness/cell.hpp"
#include "harness/device.hpp"
#include "harness/team.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

constexpr std::size_t kQueueDepth = 32;
constexpr std::size_t kCacheLine = 64;

/// A bounded queue for one producer and one consumer.
class BlockQueue {
 public:
  void push(void* block) {
    std::atomic<void*>& slot = slots_[pushed_++ % kQueueDepth].block;
    spin_until([&] { return slot.load(std::memory_order_relaxed) == nullptr; });
    slot.store(block, std::memory_order_release);
  }

  void* pop() {
    std::atomic<void*>& slot = slots_[popped_++ % kQueueDepth].block;
    spin_until([&] { return slot.load(std::memory_order_relaxed) != nullptr; });
    return slot.exchange(nullptr, std::memory_order_acquire);
  }

 private:
  struct alignas(kCacheLine) Slot {
    std::atomic<void*> block = nullptr;  // The store in `push` pairs with the exchange in `pop`.
  };

  template <typename Ready>
  static void spin_until(const Ready& ready) {
    // Yielding costs more than a fast allocator's call, but the other side may need this core.
    constexpr int kSpinsBeforeYielding = 4096;
    for (int spins = 0; !ready();) {
      if (spins < kSpinsBeforeYielding) {
        ++spins;
      } else {
        std::this_thread::yield();
      }
    }
  }

  std::array<Slot, kQueueDepth> slots_;
  alignas(kCacheLine) std::size_t pushed_ = 0;
  alignas(kCacheLine) std::size_t popped_ = 0;
};

struct Pair {
  BlockQueue queue;
  std::unique_ptr<Lane> producer;
  std::unique_ptr<Lane> consumer;
};

void produce(Lane& lane, BlockQueue& queue, std::size_t bytes, std::size_t steps) {
  for (std::size_t i = 0; i < steps; ++i) queue.push(lane.allocate(bytes));
}

void consume(Lane& lane, BlockQueue& queue, std::size_t bytes, std::size_t steps) {
  for (std::size_t i = 0; i < steps; ++i) lane.deallocate(queue.pop(), bytes);
}

Figures handoff(const Trial& trial, std::size_t pair_count, std::size_t bytes) {
  const auto allocator = trial.contender.make({pair_count * kQueueDepth * bytes});
  std::vector<Pair> pairs(pair_count);
  for (std::size_t i = 0; i < pair_count; ++i) {
    pairs[i].producer = allocator->lane(stream_at(2 * i));
    pairs[i].consumer = allocator->lane(stream_at(2 * i + 1));
  }

  Team team(2 * pair_count);
  Figures figures = time_passes(trial.pass_time, [&](std::size_t steps) {
    std::vector<double> ns(pair_count);
    team.run([&](std::size_t member) {
      Pair& pair = pairs[member / 2];
      if (member % 2 == 0) {
        produce(*pair.producer, pair.queue, bytes, steps);
      } else {
        ns[member / 2] =
            ns_per_step(steps, [&] { consume(*pair.consumer, pair.queue, bytes, steps); });
      }
    });
    return median(ns);
  });
  // A full queue, and a block in the hands of each thread.
  add_peaks(figures, *allocator, pair_count * (kQueueDepth + 2) * bytes);
  return figures;
}

}  // namespace

void add_handoff_cells(Cells& cells) {
  for (const std::size_t pairs : {1U, 8U}) {
    const std::string prefix = "handoff/" + std::to_string(pairs) + "/";
    cells.push_back(
        {prefix + "4KiB", [=](const Trial& trial) { return handoff(trial, pairs, 4 * kKiB); }});
    cells.push_back(
        {prefix + "10MiB", [=](const Trial& trial) { return handoff(trial, pairs, 10 * kMiB); }});
  }
}

}  // namespace warmpool::bench
