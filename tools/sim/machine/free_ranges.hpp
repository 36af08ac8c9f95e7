// Unused addresses. The lowest fit is taken, so a freed address comes back at once.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <memory>
#include <optional>

namespace warmpool::sim {

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return (value + step - 1) / step * step;
}

class FreeRanges {
 public:
  FreeRanges(CUdeviceptr begin, std::size_t bytes);
  FreeRanges(FreeRanges&&) noexcept;
  FreeRanges& operator=(FreeRanges&&) noexcept;
  ~FreeRanges();

  std::optional<CUdeviceptr> take(std::size_t bytes, std::size_t alignment);
  bool take_at(CUdeviceptr address, std::size_t bytes);
  void give(CUdeviceptr address, std::size_t bytes);

 private:
  struct Set;  // Keeps Boost.ICL, which is slow to compile, out of this header.

  std::unique_ptr<Set> set_;
};

}  // namespace warmpool::sim
