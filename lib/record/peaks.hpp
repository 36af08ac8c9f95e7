// Note [Peaks]: an exact peak of live bytes would need one counter that every call writes. Instead
// each thread has an allowance, up to which it raises its own count without telling anyone. The
// allowances add up to the known peak plus 1%. A thread that is past its allowance and allocates
// again reviews all the counts and shares the allowances out anew. So the true peak exceeds the
// known one by at most 1% and one block for each thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/units.hpp"
#include "record/counter.hpp"

namespace warmpool {

// The live bytes that one thread has allocated, less those that it has freed.
struct ThreadBytes {
  Counter<std::int64_t> live;       // Only that thread writes it.
  Counter<std::int64_t> peak;       // Since the last review, which resets it.
  Counter<std::int64_t> allowance;  // Only a review writes it.
};

// The peaks of the arenas whose figures are reported together. Its atomics are relaxed: they guard
// no data.
class Peaks {
 public:
  // `remove` must come before the count is destroyed.
  void add(ThreadBytes& thread);
  void remove(const ThreadBytes& thread) noexcept;

  // Brings the peak of live bytes up to date.
  void review() noexcept;
  // A thread calls this when it is past its allowance. It never waits for another thread's review.
  [[gnu::cold]] void review_for(const ThreadBytes& thread) noexcept;

  // Adds to the live bytes. A pause takes its blocks out this way, and a resume puts them back.
  void shift(std::int64_t bytes) noexcept;

  // A miss reports a peak through these, since the next review might not see it.
  void raise_live(Bytes peak) noexcept { raise(live_, peak); }
  void raise_reserved(Bytes peak) noexcept { raise(reserved_, peak); }

  [[nodiscard]] Bytes live() const noexcept { return live_.load(std::memory_order_relaxed); }
  [[nodiscard]] Bytes reserved() const noexcept {
    return reserved_.load(std::memory_order_relaxed);
  }

 private:
  struct Entry {
    ThreadBytes* thread = nullptr;
    std::int64_t live_before = 0;  // At the last review.
    std::int64_t live_now = 0;
  };

  static void raise(std::atomic<Bytes>& peak, Bytes value) noexcept;
  void measure() noexcept;
  void share_out(const ThreadBytes* asker) noexcept;

  std::atomic<Bytes> live_ = 0;
  std::atomic<Bytes> reserved_ = 0;

  alignas(64) std::mutex mutex_;  // Guards the members below. No other lock is taken under it.
  std::vector<Entry> entries_;
  std::int64_t of_departed_ = 0;  // With what `shift` has added.
  std::int64_t total_ = 0;        // At the last review.
};

}  // namespace warmpool
