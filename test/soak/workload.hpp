// Threads that do everything at once, by the rules. A seed fixes each thread's choices, not their
// interleaving.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "soak/allocator.hpp"
#include "soak/rig.hpp"

namespace warmpool::soak {

// How often a thread takes each step, relative to the others.
struct Weights {
  unsigned allocate = 400;
  unsigned allocate_oddly = 60;  // Aligned, without a stream, or only if at hand.
  unsigned allocate_pinned = 40;
  unsigned upload = 20;
  unsigned free = 350;
  unsigned free_and_wait = 4;
  unsigned free_with_recorded_use = 30;
  unsigned hand_off = 20;  // To a stream that only frees.
  unsigned move = 50;
  unsigned send = 50;
  unsigned receive = 60;
  unsigned replace_stream = 4;
  unsigned toggle_attachment = 6;
  unsigned synchronize = 6;
  unsigned capture = 4;
  unsigned launch = 8;
  unsigned trim = 2;
  unsigned move_limit = 1;
  unsigned check_stats = 2;
};

struct Mix {
  Weights weights;
  unsigned threads = 4;
  unsigned lives = 2;     // Threads that follow each other in each place, in one generation.
  unsigned steps = 1000;  // Of a thread's life, on average.
  std::size_t blocks_per_stream = 6;
  std::size_t largest = 8 * kMebibyte;
  // If there are any, most requests are for these sizes, so that the caches have hits.
  std::vector<std::size_t> usual_sizes{};
  bool shares_legacy_stream = false;
  // One thread runs at a time, step by step. compute-sanitizer deadlocks with the driver when one
  // thread destroys a stream or a graph while others make calls, also without a pool.
  bool in_turn = false;
};

// A block on its way to another thread, with an event after its last use.
struct Letter {
  Block block;
  CUevent sent = nullptr;
};

class Workload {
 public:
  Workload(Rig& its_rig, Allocator& its_allocator, Mix its_mix, std::uint64_t seed);

  // Throws what a thread has thrown. Afterwards only the blocks in the mailbox are live.
  void run_generation();
  void empty_mailbox();
  // Empties the mailbox, and destroys the shared stream.
  void finish();

  // For a worker, between its steps.
  void let_others_run();

  [[nodiscard]] bool has_room_for_a_letter();
  void post(const Letter& letter);
  std::optional<Letter> collect();
  [[nodiscard]] std::size_t letters();

  Rig& rig;
  Allocator& allocator;
  const Mix mix;
  CUstream const shared_stream;
  // Calls of the allocator. Relaxed: they guard no data.
  std::atomic<std::uint64_t> operations = 0;
  std::atomic<std::uint64_t> refusals = 0;

 private:
  void run_lives(std::uint64_t seed);
  void take_turn();
  void pass_turn();

  std::uint64_t next_seed_;
  // Tickets, so that the turns go round. The change of `serving_` pairs with the wait for it.
  std::atomic<unsigned> next_ticket_ = 0;
  std::atomic<unsigned> serving_ = 0;
  std::mutex mutex_;
  std::deque<Letter> mailbox_;
};

}  // namespace warmpool::soak
