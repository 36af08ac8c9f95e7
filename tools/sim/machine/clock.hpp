// Happens-before, as sparse vector clocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace warmpool::sim {

// Work in which each piece is ordered after the one before. A chain belongs to no stream:
// whatever is ordered after its last piece may continue it. So the number of chains follows how
// much work is concurrent, not how many streams there have been.
struct Chain {
  std::uint64_t id = 0;
  std::uint64_t queued = 0;
  std::uint64_t finished = 0;  // Work up to this number is over, unless a hold is in its way.
  std::uint64_t known = 0;     // The host has been told that work up to this number is over.
};

// One piece of work.
struct Tick {
  std::shared_ptr<Chain> chain;
  std::uint64_t number = 0;

  [[nodiscard]] bool known() const { return number <= chain->known; }
};

// A set of work: the latest piece on each chain. What the host knows to be over is ordered before
// everything to come, so it is dropped.
class Clock {
 public:
  void add(const Tick& tick);
  void join(const Clock& other);

  // Makes a piece of work that is ordered after this set, and adds it.
  const Tick& advance();

  [[nodiscard]] bool covers(const Tick& tick) const;
  [[nodiscard]] bool finished() const;
  [[nodiscard]] bool known() const;

  void mark_finished() const;
  void mark_known();

 private:
  void drop_known();

  std::vector<Tick> ticks_;  // Sorted by chain id.
  std::size_t drop_at_ = 0;
  Tick latest_;
};

}  // namespace warmpool::sim
