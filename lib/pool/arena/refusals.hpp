#pragma once

#include <chrono>
#include <string>

#include "pool/arena/tiers.hpp"

namespace warmpool {

// The out-of-memory error: where the memory is, and what to do.
class Refusals {
 public:
  explicit Refusals(Tiers& tiers) : tiers_(tiers), parts_(tiers.parts) {}

  // Counts the failure, and gives the error's text.
  std::string explain(Bytes bytes);

  [[nodiscard]] std::uint64_t count() const noexcept {
    return count_.load(std::memory_order_relaxed);
  }

 private:
  // The error's line on who holds the memory. It is kept for a while if it took long to find.
  struct Holders {
    std::string line;
    std::chrono::steady_clock::time_point good_until;
  };

  std::string describe_holdings(const Stats& now);
  std::string explain_on_device(Bytes bytes);
  std::string explain_elsewhere(Bytes bytes);

  Tiers& tiers_;
  ArenaParts& parts_;
  std::atomic<std::uint64_t> count_ = 0;  // Relaxed: it guards no data.
  Guarded<Holders> holders_;              // A leaf.
};

}  // namespace warmpool
