#pragma once

#include <atomic>

namespace warmpool {

// A figure with one writer, so it needs no locked instruction. Relaxed: it guards no data.
template <typename T>
class Counter {
 public:
  T add(T amount) noexcept {
    const T sum = get() + amount;
    set(sum);
    return sum;
  }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }
  T exchange(T value) noexcept { return value_.exchange(value, std::memory_order_relaxed); }
  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<T> value_ = 0;
};

}  // namespace warmpool
