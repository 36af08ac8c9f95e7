#include "backing/footprint.hpp"

#include <algorithm>

#include "backing/host.hpp"

namespace warmpool {

Footprint::Footprint(const driver::Context& context, const Memory& memory, Bytes limit,
                     Bytes headroom)
    : context_(context),
      pinned_total_(memory.pinned_total),
      integrated_(!memory.is_pinned() && context.has(CU_DEVICE_ATTRIBUTE_INTEGRATED)),
      headroom_(headroom),
      limit_(limit) {}

bool Footprint::claim(Bytes bytes) noexcept {
  std::atomic<Bytes>& limited = pinned_total_ ? *pinned_total_ : reserved_;
  Bytes now = limited.load(std::memory_order_relaxed);
  do {
    if (bytes > left_of(limit_as_set(), now)) return false;
  } while (!limited.compare_exchange_weak(now, now + bytes, std::memory_order_relaxed));
  if (pinned_total_) reserved_.fetch_add(bytes, std::memory_order_relaxed);
  return true;
}

void Footprint::cancel(Bytes bytes) noexcept {
  reserved_.fetch_sub(bytes, std::memory_order_relaxed);
  if (pinned_total_) pinned_total_->fetch_sub(bytes, std::memory_order_relaxed);
}

Bytes Footprint::limit() const noexcept {
  if (!pinned_total_) return limit_as_set();
  return left_of(limit_as_set(),
                 left_of(pinned_total_->load(std::memory_order_relaxed), reserved()));
}

void Footprint::confirm() noexcept {
  allocations_.fetch_add(1, std::memory_order_relaxed);
  const Bytes now = reserved();
  Bytes highest = peak();
  while (now > highest && !peak_.compare_exchange_weak(highest, now, std::memory_order_relaxed)) {
  }
}

void Footprint::gave_back(Bytes bytes) noexcept {
  frees_.fetch_add(1, std::memory_order_relaxed);
  cancel(bytes);
}

Bytes Footprint::device_free() const {
  if (pinned_total_) return host::available_bytes();
  const driver::Scope scope(context_.handle);
  Bytes free = 0;
  Bytes total = 0;
  driver::check(driver::api().mem_get_info(&free, &total), "read the device's free memory");
  return free;
}

Bytes Footprint::room() const { return room_given(device_room()); }

Bytes Footprint::device_room() const {
  // An integrated GPU's free figure leaves out the page cache, which the kernel would give up.
  if (integrated_ && headroom_ == 0) return left_of(context_.device_bytes, reserved());
  return left_of(device_free(), headroom_);
}

}  // namespace warmpool
