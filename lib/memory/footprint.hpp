#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/units.hpp"
#include "driver/context.hpp"
#include "memory/account.hpp"
#include "memory/home.hpp"
#include "memory/quota.hpp"
#include "memory/ranges.hpp"
#include "record/driver_times.hpp"

namespace warmpool {

// What a pool has taken from the driver, and how much more it may take. Its atomics are relaxed:
// they guard no data.
class Footprint {
 public:
  static constexpr Bytes kNoLimit = ~Bytes{0};

  struct Terms {
    Home home = Home::device;
    std::shared_ptr<Account> account;
    bool shares_account = false;  // Another arena counts against the same limit.
    Bytes limit = kNoLimit;
    Bytes headroom = 0;
    Quota* quota = nullptr;  // A second limit, which memory outside the pool counts against too.
  };

  Footprint(const driver::Context& context, const Terms& terms);

  void set_limit(Bytes limit) noexcept { limit_.store(limit, std::memory_order_relaxed); }

  // Counts bytes before they are taken, unless that would pass the limit. Follow it with
  // `confirm` or `cancel`.
  [[nodiscard]] bool claim(Bytes bytes) noexcept;
  void confirm() noexcept;
  void cancel(Bytes bytes) noexcept;
  void gave_back(Bytes bytes) noexcept;
  // For an arena that closes. What it has not given back has ended with its context.
  void leave_quota() noexcept;
  void moved(std::size_t pages) noexcept { moves_.fetch_add(pages, std::memory_order_relaxed); }

  // `room`, `device_room` and `device_free` ask the driver. Room is how much more may be taken:
  // `device_room` leaves the headroom free, and `room` also keeps to the limit. "The device" is the
  // memory's `Home`.
  [[nodiscard]] Bytes room() const;
  // As `room`, from a reading of `device_room`.
  [[nodiscard]] Bytes room_given(Bytes on_device) const noexcept {
    return std::min(left_of(limit(), reserved()), on_device);
  }
  [[nodiscard]] Bytes device_room() const;
  [[nodiscard]] Bytes device_free() const;

  // `last_device_free` and `capacity` go by the last reading of `device_free`. `capacity` is the
  // most that could be reserved.
  [[nodiscard]] Bytes last_device_free() const noexcept {
    return left_of(obtainable_.load(std::memory_order_relaxed), reserved());
  }
  [[nodiscard]] Bytes capacity() const noexcept {
    return std::min(limit(), left_of(obtainable_.load(std::memory_order_relaxed), headroom_));
  }

  [[nodiscard]] Bytes reserved() const noexcept {
    return reserved_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] Bytes peak() const noexcept { return peak_.load(std::memory_order_relaxed); }
  // The limit, less what the other arenas of the account hold, and at most what the quota leaves.
  [[nodiscard]] Bytes limit() const noexcept;
  [[nodiscard]] Bytes limit_as_set() const noexcept {
    return limit_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t allocations() const noexcept {
    return allocations_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t frees() const noexcept {
    return frees_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] std::uint64_t moves() const noexcept {
    return moves_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] Bytes headroom() const noexcept { return headroom_; }
  [[nodiscard]] Quota* quota() const noexcept { return quota_.load(std::memory_order_relaxed); }

  // Where the memory is, and how long the driver took over it.
  Journal journal;
  Ranges ranges{journal};
  DriverTimes times;
  // Shared with the other kinds of memory under the same limit.
  const std::shared_ptr<Peaks> peaks;

 private:
  const driver::Context& context_;
  std::shared_ptr<Account> account_;
  Home home_;
  bool integrated_;
  Bytes headroom_;
  std::atomic<Bytes> limit_;
  std::atomic<Quota*> quota_;
  mutable std::atomic<Bytes> obtainable_;  // Reserved and free together.
  std::atomic<Bytes> reserved_ = 0;
  std::atomic<Bytes> peak_ = 0;
  std::atomic<std::uint64_t> allocations_ = 0;
  std::atomic<std::uint64_t> frees_ = 0;
  std::atomic<std::uint64_t> moves_ = 0;
};

}  // namespace warmpool
