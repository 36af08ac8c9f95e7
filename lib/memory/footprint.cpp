#include "memory/footprint.hpp"

#include <algorithm>
#include <cassert>

namespace warmpool {

Footprint::Footprint(const driver::Context& context, const Terms& terms)
    : peaks(terms.account, &terms.account->peaks),
      context_(context),
      account_(terms.account),
      home_(terms.home),
      integrated_(home_ == Home::device && context.has(CU_DEVICE_ATTRIBUTE_INTEGRATED)),
      headroom_(terms.headroom),
      limit_(terms.limit),
      quota_(terms.quota),
      obtainable_(total_bytes(home_, context)) {
  if (terms.shares_account) account_->is_shared.store(true, std::memory_order_relaxed);
}

bool Footprint::claim(Bytes bytes) noexcept {
  std::atomic<Bytes>& limited = account_->reserved;
  Bytes now = limited.load(std::memory_order_relaxed);
  do {
    if (bytes > left_of(limit_as_set(), now)) return false;
  } while (!limited.compare_exchange_weak(now, now + bytes, std::memory_order_relaxed));
  if (Quota* shared = quota(); shared != nullptr && !shared->claim(bytes)) {
    limited.fetch_sub(bytes, std::memory_order_relaxed);
    return false;
  }
  reserved_.fetch_add(bytes, std::memory_order_relaxed);
  return true;
}

void Footprint::cancel(Bytes bytes) noexcept {
  assert(bytes <= reserved());
  reserved_.fetch_sub(bytes, std::memory_order_relaxed);
  account_->reserved.fetch_sub(bytes, std::memory_order_relaxed);
  if (Quota* shared = quota()) shared->remove(bytes);
}

void Footprint::leave_quota() noexcept {
  if (Quota* left = quota_.exchange(nullptr, std::memory_order_relaxed)) left->remove(reserved());
}

Bytes Footprint::limit() const noexcept {
  const auto left_by_others = [&](Bytes most, Bytes taken) {
    return left_of(most, left_of(taken, reserved()));
  };
  Bytes most = limit_as_set();
  if (account_->is_shared.load(std::memory_order_relaxed))
    most = left_by_others(most, account_->reserved.load(std::memory_order_relaxed));
  const Quota* shared = quota();
  return shared != nullptr ? std::min(most, left_by_others(shared->limit(), shared->taken()))
                           : most;
}

void Footprint::confirm() noexcept {
  allocations_.fetch_add(1, std::memory_order_relaxed);
  const Bytes now = reserved();
  Bytes highest = peak();
  while (now > highest && !peak_.compare_exchange_weak(highest, now, std::memory_order_relaxed)) {
  }
  peaks->raise_reserved(account_->reserved.load(std::memory_order_relaxed));
}

void Footprint::gave_back(Bytes bytes) noexcept {
  frees_.fetch_add(1, std::memory_order_relaxed);
  cancel(bytes);
}

Bytes Footprint::device_free() const {
  const Bytes free = free_bytes(home_, context_);
  obtainable_.store(free + reserved(), std::memory_order_relaxed);
  return free;
}

Bytes Footprint::room() const { return room_given(device_room()); }

Bytes Footprint::device_room() const {
  // An integrated GPU's free figure leaves out the page cache, which the kernel would give up.
  if (integrated_ && headroom_ == 0) return left_of(context_.device_bytes, reserved());
  return left_of(device_free(), headroom_);
}

}  // namespace warmpool
