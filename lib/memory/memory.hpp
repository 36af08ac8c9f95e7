#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "base/units.hpp"
#include "order/attachments.hpp"
#include "record/peaks.hpp"

namespace warmpool {

// What the kinds of memory under one limit count together.
class Account {
 public:
  // A device reset starts the peaks afresh, so they belong to one life of the context.
  std::shared_ptr<Peaks> peaks_for(unsigned long long context_id) {
    const std::lock_guard lock(mutex_);
    if (!peaks_ || context_id != context_id_) peaks_ = std::make_shared<Peaks>();
    context_id_ = context_id;
    return peaks_;
  }

  std::atomic<Bytes> reserved = 0;  // Relaxed: it guards no data.

 private:
  std::mutex mutex_;  // A leaf.
  unsigned long long context_id_ = 0;
  std::shared_ptr<Peaks> peaks_;
};

// Which memory an arena holds.
struct Memory {
  enum class Kind { device, pinned, write_combined };

  Kind kind = Kind::device;
  std::shared_ptr<Account> account = std::make_shared<Account>();
  std::shared_ptr<Attachments> attachments = std::make_shared<Attachments>();

  [[nodiscard]] bool is_pinned() const noexcept { return kind != Kind::device; }
};

}  // namespace warmpool
