#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "transfer/slices.hpp"

namespace warmpool::transfer {

// The threads that help callers with their slices. They never call the driver, so streams,
// captures, resets and the driver's shutdown do not concern them. No copy depends on them for its
// progress.
class CopyWorkers {
  struct Seat;

 public:
  // Starts `workers` threads, or as many as the system allows.
  explicit CopyWorkers(unsigned workers);
  CopyWorkers(const CopyWorkers&) = delete;
  CopyWorkers& operator=(const CopyWorkers&) = delete;
  ~CopyWorkers();

  [[nodiscard]] std::size_t size() const noexcept { return threads_.size(); }

  // Lets `workers`, unless it is null, copy the slices. Once the offer is destroyed, no worker
  // touches them.
  class Offer {
   public:
    Offer(CopyWorkers* workers, Slices& slices) noexcept;
    Offer(const Offer&) = delete;
    Offer& operator=(const Offer&) = delete;
    ~Offer();

    // Says that there is more to do.
    void announce() const noexcept {
      if (seat_ != nullptr) workers_->announce();
    }

   private:
    CopyWorkers* workers_;
    Seat* seat_ = nullptr;
  };

 private:
  // The place of one copy that is on offer; a visitor is a worker that looks at it. The atomics are
  // sequentially consistent: either a visitor sees that the slices are gone, or their owner sees
  // the visitor.
  struct alignas(64) Seat {
    std::atomic<bool> taken = false;
    std::atomic<Slices*> slices = nullptr;
    std::atomic<int> visitors = 0;
  };

  void announce() noexcept;
  void run() noexcept;
  bool visit_seats() noexcept;
  void sleep_until_news(std::uint64_t seen) noexcept;

  // More callers than this fill the memory's bandwidth by themselves, and work alone.
  std::array<Seat, 16> seats_;

  // `news_` counts the announcements. Sequentially consistent: either a worker sees the new count,
  // or the announcer sees that the worker sleeps.
  alignas(64) std::atomic<std::uint64_t> news_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;

  alignas(64) std::mutex mutex_;
  std::condition_variable woken_;
  std::vector<std::thread> threads_;
};

}  // namespace warmpool::transfer
