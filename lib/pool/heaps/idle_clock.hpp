#pragma once

#include <chrono>
#include <map>

#include "heap/span_heap.hpp"

namespace warmpool {

// How long each page, or whole block, has lain in the shared heap. The shared heap's lock guards
// it.
class IdleClock final : public CutWatcher {
 public:
  using Clock = std::chrono::steady_clock;

  // Whether `unit` has been idle for `age`. The first question starts its clock.
  bool is_older(Extent unit, Clock::duration age, Clock::time_point now) {
    return now - marks_.try_emplace(unit.begin, Mark{unit.size, now}).first->second.since >= age;
  }

  void on_cut(Extent part) noexcept override {
    auto mark = marks_.lower_bound(part.begin);
    if (mark != marks_.begin()) {
      const auto below = std::prev(mark);
      if (below->first + below->second.size > part.begin) mark = below;
    }
    marks_.erase(mark, marks_.lower_bound(part.end()));
  }

 private:
  struct Mark {
    Bytes size = 0;
    Clock::time_point since;
  };

  std::map<Address, Mark> marks_;
};

}  // namespace warmpool
