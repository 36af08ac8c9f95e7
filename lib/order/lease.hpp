// The accounts behind Note [Leases]: the pool's budget, and each stream's part of it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstdint>

#include "order/lease_policy.hpp"

namespace warmpool {

// The pool-wide bound on unfenced bytes. The setters are called under the shared heap's lock. Its
// atomics are relaxed: they guard no data.
class Budget {
 public:
  Budget(const LeaseRules& its_rules, Bytes most) : rules(its_rules), most_(most) {}

  // The budget never grows past this.
  void set_most(Bytes most) noexcept { most_.store(most, std::memory_order_relaxed); }
  [[nodiscard]] Bytes most() const noexcept { return most_.load(std::memory_order_relaxed); }

  // The budget also stays within this; see `lease_room`.
  void set_room(Bytes room) noexcept { room_.store(room, std::memory_order_relaxed); }
  [[nodiscard]] Bytes room() const noexcept { return room_.load(std::memory_order_relaxed); }

  void set_peak_live(Bytes peak) noexcept { peak_live_.store(peak, std::memory_order_relaxed); }
  [[nodiscard]] Bytes peak_live() const noexcept {
    return peak_live_.load(std::memory_order_relaxed);
  }

  void set_streams(std::size_t active, Bytes stranded) noexcept {
    streams_.store(active, std::memory_order_relaxed);
    stranded_.store(stranded, std::memory_order_relaxed);
  }

  [[nodiscard]] Bytes total() const noexcept {
    return std::min({most(), room(), lease_budget(peak_live())});
  }
  [[nodiscard]] LeaseTerms terms() const noexcept;

  // Gives what it can of `wanted`.
  Bytes acquire(Bytes wanted) noexcept;
  // For a retired stream's unfenced bytes, which exist whether or not there is room for them.
  void charge(Bytes bytes) noexcept { used_.fetch_add(bytes, std::memory_order_relaxed); }
  void release(Bytes bytes) noexcept { used_.fetch_sub(bytes, std::memory_order_relaxed); }

  const LeaseRules rules;

 private:
  std::atomic<Bytes> most_;
  std::atomic<Bytes> room_ = ~Bytes{0};
  std::atomic<Bytes> peak_live_ = 0;
  std::atomic<Bytes> stranded_ = 0;
  std::atomic<std::size_t> streams_ = 1;
  std::atomic<Bytes> used_ = 0;
};

// One stream's part of the budget. Its owner locks it.
class Lease {
 public:
  explicit Lease(Budget& budget) : budget_(budget) {}

  // What the stream's heap may leave unfenced.
  [[nodiscard]] Bytes granted() const noexcept { return granted_; }
  // What the stream is due, its thread caches included, whether or not the budget has that left.
  [[nodiscard]] Bytes earned() const noexcept { return history_.lease; }

  // A thread cache holds unfenced blocks too, so it borrows its capacity from the lease.
  void lend(Bytes bytes) noexcept {
    assert(bytes <= granted_);
    granted_ -= bytes;
    lent_ += bytes;
  }
  void repay(Bytes bytes) noexcept {
    granted_ += bytes;
    lent_ -= bytes;
  }

  // Notes that other streams took finished memory from this one.
  void surrendered(Bytes bytes) noexcept { history_.surrendered += bytes; }

  // Call it after each fence. `free_bytes` lie in the stream's heap, and `frees` counts all of the
  // stream's frees so far.
  void renew(Bytes fenced, Bytes free_bytes, std::uint64_t frees) noexcept;

  // Gives a stream that the program has vouched for the lease of an older one.
  void skip_probation() noexcept;

  // `cut_to_share` and `suspend` never cut below the bytes that are unfenced now. After `suspend`,
  // the stream's next fence brings its lease back.
  void cut_to_share(Bytes unfenced) noexcept;
  void suspend(Bytes unfenced) noexcept { cut_to(0, unfenced); }

  // As `suspend`, but also forgets the stream's history, so the stream earns no lease until its
  // next review.
  void end(Bytes unfenced) noexcept;

 private:
  void cut_to(Bytes most, Bytes unfenced) noexcept;
  void top_up() noexcept;

  Bytes granted_ = 0;
  Bytes lent_ = 0;
  Budget& budget_;
  LeaseHistory history_;
  std::uint64_t frees_at_review_ = 0;
};

}  // namespace warmpool
