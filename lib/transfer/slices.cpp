#include "transfer/slices.hpp"

#include <cstring>

#include "transfer/rows.hpp"
#include "transfer/spin.hpp"

namespace warmpool::transfer {

bool Slices::copy_one(SourceLines lines) noexcept {
  Bytes begin = taken_end_.load(std::memory_order_relaxed);
  Bytes end = 0;
  do {
    if (begin >= open_end_.load(std::memory_order_acquire)) return false;
    end = std::min(begin + plan_.slice, plan_.total);
  } while (!taken_end_.compare_exchange_weak(begin, end, std::memory_order_relaxed));

  std::byte* staged = block_ + plan_.place_of(begin);
  for_each_part(runs_, begin, end, [&](const Run& run, Bytes offset, Bytes bytes) {
    for_each_host_part(run, offset, bytes, [&](std::byte* host, Bytes part) {
      if (direction_ == Direction::to_device) {
        copy_past_caches(staged, host, part, lines);
      } else {
        std::memcpy(host, staged, part);
      }
      staged += part;
    });
  });
  left_[plan_.slot_of(begin / plan_.chunk)].fetch_sub(end - begin, std::memory_order_release);
  return true;
}

void Slices::open(std::size_t chunk) noexcept {
  left_[plan_.slot_of(chunk)].store(plan_.end_of(chunk) - plan_.begin_of(chunk),
                                    std::memory_order_relaxed);
  open_end_.store(plan_.end_of(chunk), std::memory_order_release);
}

void Slices::finish(std::size_t chunk) noexcept {
  const auto is_whole = [&] {
    return left_[plan_.slot_of(chunk)].load(std::memory_order_acquire) == 0;
  };
  while (!is_whole() && copy_one(SourceLines::in_this_core)) {
  }
  wait_until(is_whole);
}

}  // namespace warmpool::transfer
