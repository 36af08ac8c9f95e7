#include "sim/machine/free_ranges.hpp"

#include <iterator>

namespace warmpool::sim {

std::optional<CUdeviceptr> FreeRanges::take(std::size_t bytes, std::size_t alignment) {
  for (const auto& [begin, size] : ranges_) {
    const CUdeviceptr address = round_up(begin, alignment);
    if (bytes <= size && address - begin <= size - bytes) {
      take_at(address, bytes);
      return address;
    }
  }
  return std::nullopt;
}

bool FreeRanges::take_at(CUdeviceptr address, std::size_t bytes) {
  const auto next = ranges_.upper_bound(address);
  if (next == ranges_.begin()) return false;
  const auto [begin, size] = *std::prev(next);
  const std::size_t before = address - begin;
  if (bytes > size || before > size - bytes) return false;
  ranges_.erase(begin);
  if (before > 0) ranges_.emplace(begin, before);
  if (before + bytes < size) ranges_.emplace(address + bytes, size - before - bytes);
  return true;
}

void FreeRanges::give(CUdeviceptr address, std::size_t bytes) {
  auto next = ranges_.upper_bound(address);
  if (next != ranges_.end() && next->first == address + bytes) {
    bytes += next->second;
    next = ranges_.erase(next);
  }
  if (next != ranges_.begin()) {
    auto& [begin, size] = *std::prev(next);
    if (begin + size == address) {
      size += bytes;
      return;
    }
  }
  ranges_.emplace_hint(next, address, bytes);
}

}  // namespace warmpool::sim
