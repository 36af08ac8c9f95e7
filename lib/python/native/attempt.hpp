#pragma once

#include <atomic>

#include "api/owner/crossing.hpp"
#include "api/owner/election.hpp"
#include "record/retry.hpp"

namespace warmpool::python {

// Lives around one try at an allocation. If `will_retry`, running out of memory is not a failure;
// see Note [Shortages that are retried].
class Attempt {
 public:
  explicit Attempt(bool will_retry) noexcept : outer_(will_retry_) {
    // The source is set here and not at import, which must not elect the default pools' owner.
    static constinit std::atomic<bool> offered = false;
    if (!offered.load(std::memory_order_acquire)) {
      const retry::Source source = []() noexcept { return will_retry_; };
      owner::ask_if_known(owner::table(), owner::Question::set_retry_source, &source);
      offered.store(true, std::memory_order_release);
    }
    will_retry_ = will_retry;
  }
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() { will_retry_ = outer_; }

 private:
  // NOLINTNEXTLINE(readability-identifier-naming)
  static inline thread_local constinit bool will_retry_ = false;

  bool outer_;
};

}  // namespace warmpool::python
