#pragma once

#include <optional>
#include <vector>

#include "report/largest.hpp"
#include "report/names.hpp"
#include "report/pool_run.hpp"

namespace warmpool::report {

// A pool's slowest calls, and its failed allocations folded by holder.
class CallCounts {
 public:
  CallCounts(const PoolRun& run, const Holders& holders);

  [[nodiscard]] std::optional<std::uint32_t> last_failure() const { return last_failure_; }
  // The ascending positions of each listed holder's first failure, and of the last of all.
  [[nodiscard]] std::vector<std::uint32_t> notable_failures() const;

  // The pool must have its columns.
  void add_to(PoolReport& pool, Names& names);

 private:
  struct Noted {
    std::uint32_t position = 0;
    Bytes live = 0;
  };
  struct Folded {
    HolderKey holder{};
    Noted first;
    Failures row;
  };

  void fold(HolderKey holder, Noted failure);

  const PoolRun& run_;
  std::uint64_t failures_ = 0;
  std::uint64_t slow_calls_ = 0;
  std::optional<std::uint32_t> last_failure_;
  std::vector<Folded> folded_;
  Largest<std::uint32_t, Noted> slowest_{kMostRows};
};

}  // namespace warmpool::report
