#include "transfer/copy_workers.hpp"

#include "base/log.hpp"
#include "base/process/threads.hpp"
#include "transfer/spin.hpp"

namespace warmpool::transfer {

CopyWorkers::CopyWorkers(unsigned workers) {
  threads_.reserve(workers);
  try {
    while (threads_.size() < workers) {
      threads_.push_back(process::start_lasting_thread("copy", [this] { run(); }));
    }
  } catch (const std::exception&) {
    log::write_current_exception(LogLevel::info);
  }
}

CopyWorkers::~CopyWorkers() {
  stopping_ = true;
  announce();
  for (std::thread& thread : threads_) thread.join();
}

void CopyWorkers::announce() noexcept {
  ++news_;
  if (sleepers_.load() == 0) return;
  // A worker that has not seen the news is asleep once it has let go of the mutex.
  { const std::lock_guard lock(mutex_); }
  // Each wake-up costs microseconds, so the caller pays for one, and that worker for the rest.
  woken_.notify_one();
}

void CopyWorkers::run() noexcept {
  for (;;) {
    const std::uint64_t seen = news_.load();
    if (stopping_.load()) return;
    if (visit_seats()) continue;
    if (!spin_until([&] { return news_.load() != seen; })) sleep_until_news(seen);
  }
}

// Copies one slice for each seat, so that a large copy does not starve a small one.
bool CopyWorkers::visit_seats() noexcept {
  bool worked = false;
  for (Seat& seat : seats_) {
    if (seat.slices.load() == nullptr) continue;
    ++seat.visitors;
    if (Slices* slices = seat.slices.load())
      worked |= slices->copy_one(SourceLines::in_shared_cache);
    --seat.visitors;
  }
  return worked;
}

void CopyWorkers::sleep_until_news(std::uint64_t seen) noexcept {
  std::unique_lock lock(mutex_);
  ++sleepers_;
  woken_.wait(lock, [&] { return news_.load() != seen; });
  --sleepers_;
  lock.unlock();
  woken_.notify_all();
}

CopyWorkers::Offer::Offer(CopyWorkers* workers, Slices& slices) noexcept : workers_(workers) {
  if (workers == nullptr) return;
  for (Seat& seat : workers->seats_) {
    if (seat.taken.exchange(true)) continue;
    seat.slices = &slices;
    seat_ = &seat;
    return;
  }
}

CopyWorkers::Offer::~Offer() {
  if (seat_ == nullptr) return;
  seat_->slices = nullptr;
  wait_until([&] { return seat_->visitors.load() == 0; });
  seat_->taken = false;
}

}  // namespace warmpool::transfer
