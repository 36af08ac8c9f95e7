#pragma once

#include <string>

namespace warmpool {

class Arena;

// Whoever keeps a pool's statistics is told these things.
class PoolObserver {
 public:
  // Called with no lock held, and the driver loaded. Threads that race may each call it.
  virtual void before_opening() = 0;
  // Called with the mutex of `Arenas` held, before another thread can see the arena.
  virtual void opened(Arena& arena) noexcept = 0;
  // Called with no lock held. Gives lines for the end of the error.
  virtual std::string ran_out(const std::string& error) = 0;

 protected:
  ~PoolObserver() = default;
};

}  // namespace warmpool
