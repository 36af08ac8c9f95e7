#pragma once

#include <chrono>
#include <cstdint>

namespace warmpool {

class Stopwatch {
 public:
  [[nodiscard]] std::chrono::nanoseconds elapsed() const noexcept {
    return std::chrono::steady_clock::now() - start_;
  }
  [[nodiscard]] std::uint64_t nanoseconds() const noexcept {
    return static_cast<std::uint64_t>(elapsed().count());
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace warmpool
