// What PyTorch calls a device's reserved memory, and the fraction that limits it. That memory is
// the pool's, and the segments that MemPools have taken from allocators of their own.
#pragma once

#include <c10/core/Allocator.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "errors.hpp"
#include "gauges.hpp"

namespace warmpool::python {

class Reserve {
 public:
  Reserve(const Bridge& bridge, int device) : bridge_(bridge), device_(device) {}

  // The pool's figures, with the segments outside it among the reserved bytes.
  PoolFigures read() {
    PoolFigures figures = read_pool();
    const std::lock_guard lock(gauge_mutex_);
    gauge_.sample(figures, outside_bytes_);
    figures.reserved_bytes += outside_bytes_;
    return figures;
  }

  // As the last `read` left it.
  Gauge gauge() {
    const std::lock_guard lock(gauge_mutex_);
    return gauge_.bytes;
  }

  void change_gauge(void (*change)(Gauge&)) {
    read();
    const std::lock_guard lock(gauge_mutex_);
    change(gauge_.bytes);
  }

  [[nodiscard]] double fraction() const { return fraction_; }
  [[nodiscard]] size_t allowed_of(size_t total) const {
    return static_cast<size_t>(fraction_ * static_cast<double>(total));
  }

  void set_fraction(double fraction, size_t total) {
    const std::lock_guard lock(limit_mutex_);
    const auto allowed = static_cast<size_t>(fraction * static_cast<double>(total));
    limit_pool(allowed, claimed_bytes_);
    allowed_bytes_ = allowed;
    fraction_ = fraction;
  }

  // Takes room for a segment outside the pool from the pool's limit, before the segment is made.
  void claim(size_t bytes) {
    read();  // The pool may be about to shrink.
    const std::lock_guard lock(limit_mutex_);
    if (allowed_bytes_) {
      const auto fits = [&](size_t in_pool) {
        return in_pool + claimed_bytes_ + bytes <= *allowed_bytes_;
      };
      const PoolFigures before = read_pool();
      if (!fits(before.reserved_bytes - before.free_bytes)) refuse(bytes, before);
      limit_pool(*allowed_bytes_, claimed_bytes_ + bytes);
      if (const PoolFigures after = read_pool(); !fits(after.reserved_bytes)) {
        limit_pool(*allowed_bytes_, claimed_bytes_);
        refuse(bytes, after);
      }
    }
    claimed_bytes_ += bytes;
  }

  void end_claim(size_t bytes) {
    const std::lock_guard lock(limit_mutex_);
    claimed_bytes_ -= bytes;
    if (allowed_bytes_) limit_pool(*allowed_bytes_, claimed_bytes_);
  }

  // Counts a segment outside the pool, or with a negative size its end.
  void count_outside(std::int64_t bytes) {
    const PoolFigures figures = read_pool();
    const std::lock_guard lock(gauge_mutex_);
    gauge_.sample(figures, outside_bytes_);
    outside_bytes_ += static_cast<size_t>(bytes);
    gauge_.sample(figures, outside_bytes_);
  }

 private:
  PoolFigures read_pool() {
    PoolFigures figures{};
    check_call(bridge_, bridge_.read_figures(device_, false, &figures));
    return figures;
  }

  void limit_pool(size_t allowed, size_t claimed) {
    check_call(bridge_, bridge_.set_limit(device_, allowed > claimed ? allowed - claimed : 1));
  }

  [[noreturn]] void refuse(size_t bytes, const PoolFigures& pool) const {
    using c10::CachingAllocator::format_size;
    throw_out_of_memory(c10::str(
        "warmpool: cannot allocate ", format_size(bytes), " on device ", device_,
        " for a MemPool with its own allocator: the memory fraction allows ",
        format_size(*allowed_bytes_), "\n  the pool holds ", format_size(pool.reserved_bytes),
        ", and such MemPools hold ", format_size(claimed_bytes_),
        "\n  raise torch.cuda.set_per_process_memory_fraction, or free tensors first"));
  }

  const Bridge& bridge_;
  const int device_;
  std::atomic<double> fraction_ = 1.0;

  std::mutex limit_mutex_;  // Taken after PyTorch's, and held while the pool trims.
  std::optional<size_t> allowed_bytes_;
  size_t claimed_bytes_ = 0;

  std::mutex gauge_mutex_;  // No other lock is taken under it.
  ReservedGauge gauge_;
  size_t outside_bytes_ = 0;
};

}  // namespace warmpool::python
