#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "base/units.hpp"
#include "record/peaks.hpp"

namespace warmpool {

// What the arenas under one limit count together.
struct Account {
  Peaks peaks;
  // Relaxed: they guard no data.
  std::atomic<Bytes> reserved = 0;
  std::atomic<bool> is_shared = false;  // More than one arena may count here.
};

// A device reset starts the counts afresh, so each life of the context has an account of its own.
class Accounts {
 public:
  std::shared_ptr<Account> for_context(unsigned long long id) {
    const std::lock_guard lock(mutex_);
    if (!latest_ || id != context_id_) latest_ = std::make_shared<Account>();
    context_id_ = id;
    return latest_;
  }

 private:
  std::mutex mutex_;  // A leaf.
  unsigned long long context_id_ = 0;
  std::shared_ptr<Account> latest_;
};

}  // namespace warmpool
