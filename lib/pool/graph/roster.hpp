#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "order/capture.hpp"

namespace warmpool {

// The captures that have joined one group of graphs, oldest first.
class Roster {
 public:
  void add(const std::shared_ptr<Capture>& capture) {
    const std::lock_guard lock(mutex_);
    members_.emplace(capture->serial(), capture);
  }

  // For a capture whose graph is gone.
  void remove(const Capture& capture) {
    const std::lock_guard lock(mutex_);
    members_.erase(capture.serial());
  }

  [[nodiscard]] bool empty() const {
    const std::lock_guard lock(mutex_);
    return members_.empty();
  }

  // The oldest member from `first` to `last` whose graph is not gone, or none.
  Capture::Serial oldest_living(Capture::Serial first, Capture::Serial last) {
    const std::lock_guard lock(mutex_);
    auto member = members_.lower_bound(first);
    while (member != members_.end() && member->first <= last) {
      if (!member->second->is_gone()) return member->first;
      member = members_.erase(member);
    }
    return Capture::Serial::none;
  }

 private:
  mutable std::mutex mutex_;  // A free asks about its block's holds without GraphMemory's lock.
  std::map<Capture::Serial, std::shared_ptr<Capture>> members_;
};

}  // namespace warmpool
