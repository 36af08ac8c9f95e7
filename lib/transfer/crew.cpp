#include "transfer/crew.hpp"

#include "driver/background.hpp"
#include "telemetry/log.hpp"
#include "transfer/spin.hpp"

namespace warmpool::transfer {

Crew::Crew(unsigned workers) {
  threads_.reserve(workers);
  try {
    while (threads_.size() < workers) {
      threads_.push_back(driver::start_lasting_thread("copy", [this] { run(); }));
    }
  } catch (const std::exception&) {
    log::write_current_exception(LogLevel::info);
  }
}

Crew::~Crew() {
  stopping_ = true;
  announce();
  for (std::thread& thread : threads_) thread.join();
}

void Crew::announce() noexcept {
  ++news_;
  if (sleepers_.load() == 0) return;
  // A worker that has not seen the news is asleep once it has let go of the mutex.
  { const std::lock_guard lock(mutex_); }
  // Each wake-up costs microseconds, so the caller pays for one, and that worker for the rest.
  woken_.notify_one();
}

void Crew::run() noexcept {
  for (;;) {
    const std::uint64_t seen = news_.load();
    if (stopping_.load()) return;
    if (visit_seats()) continue;
    if (!spin_until([&] { return news_.load() != seen; })) sleep_until_news(seen);
  }
}

// One slice of each, so that a large copy does not starve a small one.
bool Crew::visit_seats() noexcept {
  bool worked = false;
  for (Seat& seat : seats_) {
    if (seat.slices.load() == nullptr) continue;
    ++seat.visitors;
    if (Slices* slices = seat.slices.load()) worked |= slices->copy_one();
    --seat.visitors;
  }
  return worked;
}

void Crew::sleep_until_news(std::uint64_t seen) noexcept {
  std::unique_lock lock(mutex_);
  ++sleepers_;
  woken_.wait(lock, [&] { return news_.load() != seen; });
  --sleepers_;
  lock.unlock();
  woken_.notify_all();
}

Crew::Offer::Offer(Crew* crew, Slices& slices) noexcept : crew_(crew) {
  if (crew == nullptr) return;
  for (Seat& seat : crew->seats_) {
    if (seat.taken.exchange(true)) continue;
    seat.slices = &slices;
    seat_ = &seat;
    return;
  }
}

Crew::Offer::~Offer() {
  if (seat_ == nullptr) return;
  seat_->slices = nullptr;
  wait_until([&] { return seat_->visitors.load() == 0; });
  seat_->taken = false;
}

}  // namespace warmpool::transfer
