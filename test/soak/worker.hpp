// One thread's life in the workload.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <vector>

#include "soak/workload.hpp"

namespace warmpool::soak {

class Worker {
 public:
  Worker(Workload& workload, std::uint64_t seed);

  void run();

 private:
  // A stream, and the blocks whose every use is ordered before its next work.
  struct Job {
    CUstream stream = nullptr;
    std::optional<Attachment> attachment;
    std::vector<Block> blocks;

    [[nodiscard]] Stream argument() const { return attachment ? *attachment : Stream(stream); }
  };
  // The first seats have the per-thread and the shared stream, which are not ours to destroy.
  static constexpr unsigned kBorrowed = 2;

  // The steps.
  void allocate(Job& seat);
  void allocate_oddly(Job& seat);
  void allocate_pinned(Job& seat);
  void upload(Job& seat);
  void free(Job& seat);
  void free_and_wait(Job& seat);
  void free_with_recorded_use(Job& seat) { free_after_use_on(seat, any_seat()); }
  void hand_off(Job& seat);
  void move(Job& seat) { move_to(seat, any_seat()); }
  void send(Job& seat);
  void receive(Job& seat);
  void replace_stream(Job& seat);
  void toggle_attachment(Job& seat);
  void synchronize(Job& seat) { rig_.synchronize(seat.stream); }
  void trim(Job& seat);
  void move_limit(Job& seat);
  void check_stats(Job& seat);

  // worker_graphs.cpp
  void capture(Job& seat);
  void launch(Job& seat);
  void capture_without_a_pool(Job& seat);
  void step_in_capture(Job& fork, Job& sibling);
  void launch_in_turn(CUgraphExec graph, const Job& seat);

  // An empty block if there is no room.
  Block take(const Order& order, const Job& seat);
  void take_and_fill(const Order& order, Job& seat);
  Block take_pinned(const Job& seat);
  // Each of these two verifies the block once more, so that its free has fresh work to cover.
  Block pick(Job& seat);
  void keep(Job& seat, const Block& block);
  void move_to(Job& from, Job& to);
  void free_after_use_on(Job& seat, const Job& side);
  void retire(Job& seat);

  // Counts an operation.
  Allocator& call() {
    ++operations_;
    return workload_.allocator;
  }
  // The plain allocator has nothing to do in these, so they are not counted for it.
  Allocator& pool_call() { return is_pool() ? call() : workload_.allocator; }
  [[nodiscard]] bool is_pool() const { return workload_.allocator.is_pool(); }

  [[nodiscard]] bool is_full(const Job& seat) const {
    return seat.blocks.size() >= workload_.mix.blocks_per_stream;
  }
  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::size_t any_size();
  unsigned any_delay() { return static_cast<unsigned>(below(64) == 0 ? 2000 : below(100)); }
  Job& any_seat() { return seats_[below(seats_.size())]; }

  Workload& workload_;
  Rig& rig_;
  std::mt19937_64 random_;
  std::array<Job, 4> seats_;
  Job sink_;  // Nothing is allocated on its stream.
  std::deque<CUgraphExec> graphs_;
  std::uint64_t operations_ = 0;
};

}  // namespace warmpool::soak
