// How much freed memory a stream may keep without a fence.
//
// Note [Earned leases]: unfenced memory serves no other stream, and a stream's handle cannot be
// fenced once the call that passed it has returned. So a stream starts with no lease and fences
// each free; one that dies young then strands nothing. After that it gets a small share of the
// pool, and more only while it reuses what it has fenced, which shows those fences were wasted.
//
// Note [Paced leases]: pinned memory serves nobody until it has finished, so each byte of a lease
// is one more byte pinned. Such a lease grows only while fences follow each other so closely that
// their cost counts.
//
// Note [Hand-off]: a stream that only frees what others allocate reuses nothing, so it earns
// nothing, and large blocks cost it a fence each. Its lease too follows the pace, up to a batch of
// blocks, and whoever collects such a batch takes it whole.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "heap/units.hpp"

namespace warmpool {

enum class Leases { earned, paced };

// The pool-wide bound on unfenced bytes. Its atomics are relaxed: they guard no data.
class Budget {
 public:
  Budget(Bytes total, Bytes largest_lease, Leases leases)
      : leases_(leases),
        total_(total),
        largest_lease_(std::min(total, largest_lease)),
        share_(total),
        available_(static_cast<std::int64_t>(total)) {}

  // Follow it by sharing the budget out again.
  void set_total(Bytes total) noexcept;

  // Gives what it can of `wanted`.
  Bytes acquire(Bytes wanted) noexcept;
  void release(Bytes bytes) noexcept;

  // For a retired stream's unfenced bytes, which exist whether or not there is room for them.
  void charge_for_orphan(Bytes bytes) noexcept;

  // Fences before a new stream's first lease; more in a program that keeps abandoning streams.
  [[nodiscard]] unsigned probation() const noexcept;

  // The most that one stream may have, its thread caches included.
  [[nodiscard]] Bytes share() const noexcept { return share_.load(std::memory_order_relaxed); }
  void share_among(std::size_t streams) noexcept {
    share_.store(total() / std::max<std::size_t>(streams, 1), std::memory_order_relaxed);
  }

  [[nodiscard]] Bytes largest_lease() const noexcept { return largest_lease_; }
  [[nodiscard]] Bytes total() const noexcept { return total_.load(std::memory_order_relaxed); }
  // What is out, in leases and in orphans.
  [[nodiscard]] Bytes used() const noexcept;
  [[nodiscard]] Leases leases() const noexcept { return leases_; }
  [[nodiscard]] Bytes first_lease() const noexcept;

 private:
  Leases leases_;
  std::atomic<Bytes> total_;
  Bytes largest_lease_;
  std::atomic<Bytes> share_;

  std::atomic<std::int64_t> available_;
  std::atomic<std::uint64_t> orphans_ = 0;
};

// What a lease is told at each fence.
struct Renewal {
  Bytes fenced = 0;
  Bytes free_bytes = 0;  // In the stream's heap.
  Bytes pool_bytes = 0;
  Bytes most_for_hand_off = 0;
  // The calls that have reached the stream's heap so far.
  std::uint64_t takes = 0;
  std::uint64_t puts = 0;
  bool compact = false;
};

// One stream's part of the budget. Its owner locks it.
class Lease {
 public:
  explicit Lease(Budget& budget) : budget_(budget), fences_to_review_(budget.probation()) {}

  [[nodiscard]] Bytes granted() const noexcept { return granted_; }
  // What it is due, whether or not the budget has that left.
  [[nodiscard]] Bytes earned() const noexcept { return std::min(wanted_, budget_.share()); }
  [[nodiscard]] bool is_earned() const noexcept { return wanted_ != 0; }
  // The size of its batches, or zero if it is not handing off.
  [[nodiscard]] Bytes hand_off() const noexcept { return hands_off_ ? earned() : 0; }

  // A thread cache holds unfenced blocks too, so it borrows its capacity from the lease, which
  // the next fence refills. It may hold this much in small blocks, and in its large one.
  [[nodiscard]] Bytes most_for_a_cache() const noexcept { return earned() / 2; }
  void lend(Bytes bytes) noexcept {
    granted_ -= bytes;
    lent_ += bytes;
  }
  void repay(Bytes bytes) noexcept {
    granted_ += bytes;
    lent_ -= bytes;
  }

  // Notes that other streams took finished memory from this one.
  void surrendered(Bytes bytes) noexcept { surrendered_ += bytes; }

  // True if the budget has run short, and should be shared out again.
  bool renew(const Renewal& renewal) noexcept;

  void skip_probation() noexcept;

  // Lowers the lease and its loans together to `most`, but not below the bytes that are unfenced
  // now.
  void cut_to(Bytes most, Bytes unfenced) noexcept;

  // Gives all of it back, and starts a new probation.
  void end() noexcept;

 private:
  enum class Pace { close, steady, distant };

  void review(const Renewal& renewal) noexcept;
  Pace measure_pace() noexcept;
  void review_hand_off(const Renewal& renewal, Pace pace) noexcept;
  void settle() noexcept;

  Bytes granted_ = 0;
  Budget& budget_;
  Bytes wanted_ = 0;
  Bytes lent_ = 0;
  unsigned fences_to_review_;
  bool hands_off_ = false;
  std::uint64_t takes_at_review_ = 0;
  std::uint64_t puts_at_review_ = 0;
  // Since the last review:
  Bytes fenced_ = 0;
  Bytes largest_fence_ = 0;
  Bytes surrendered_ = 0;
  std::chrono::steady_clock::time_point reviewed_ = std::chrono::steady_clock::now();
};

}  // namespace warmpool
