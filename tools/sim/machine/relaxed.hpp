#pragma once

#include <atomic>

namespace warmpool::sim {

// A value that is read without the driver's lock. It pairs with nothing, on purpose: any ordering
// made here would hide the caller's own races from ThreadSanitizer.
template <class Value>
class Relaxed {
 public:
  constexpr Relaxed() = default;
  constexpr explicit Relaxed(Value value) : value_(value) {}

  [[nodiscard]] Value get() const { return value_.load(std::memory_order_relaxed); }
  void set(Value value) { value_.store(value, std::memory_order_relaxed); }
  Value add(Value step) { return value_.fetch_add(step, std::memory_order_relaxed) + step; }

 private:
  std::atomic<Value> value_{};
};

}  // namespace warmpool::sim
