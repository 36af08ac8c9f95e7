#include "preload/report/counts.hpp"

#include <array>

#include "base/process/family.hpp"

namespace warmpool::preload::counts {
namespace {

// All relaxed: they are set before the mode is, or in a child with one thread.
constinit std::atomic<bool> counting = false;
constinit std::atomic<bool> counted = false;
constinit std::atomic<Clock::time_point> started = Clock::time_point{};
constinit std::array<Count, kKinds> all{};

Count* to_add_to(Kind kind) {
  if (!are_kept()) return nullptr;
  // The family is told now and not at exit, since its founder may exit first.
  if (!any() && !counted.exchange(true, std::memory_order_relaxed)) family::note_output();
  return &all[static_cast<std::size_t>(kind)];
}

}  // namespace

void start() noexcept {
  for (Count& count : all) {
    count.served = 0;
    count.passed = 0;
    count.time = 0;
  }
  started = Clock::now();
  counted = false;
  counting = true;
}

void add_served(Kind kind) noexcept {
  if (Count* count = to_add_to(kind)) count->served.fetch_add(1, std::memory_order_relaxed);
}

void add_passed(Kind kind, Clock::duration time) noexcept {
  if (Count* count = to_add_to(kind)) {
    count->passed.fetch_add(1, std::memory_order_relaxed);
    count->time.fetch_add(time.count(), std::memory_order_relaxed);
  }
}

bool are_kept() noexcept { return counting.load(std::memory_order_relaxed); }

bool any() noexcept { return counted.load(std::memory_order_relaxed); }

const Count& of(Kind kind) noexcept { return all[static_cast<std::size_t>(kind)]; }

Clock::duration since_start() noexcept { return Clock::now() - started.load(); }

}  // namespace warmpool::preload::counts
