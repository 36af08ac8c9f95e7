#include "memory/footprint.hpp"

#include <algorithm>

#include "memory/host.hpp"

namespace warmpool {

Footprint::Footprint(const driver::Context& context, const Memory& memory, Bytes limit,
                     Bytes headroom)
    : peaks(memory.account->peaks_for(context.id)),
      context_(context),
      account_(memory.is_pinned() ? memory.account : std::make_shared<Account>()),
      in_host_(memory.is_pinned()),
      integrated_(!in_host_ && context.has(CU_DEVICE_ATTRIBUTE_INTEGRATED)),
      headroom_(headroom),
      limit_(limit),
      obtainable_(in_host_ ? host::total_bytes() : context.device_bytes) {}

bool Footprint::claim(Bytes bytes) noexcept {
  std::atomic<Bytes>& limited = account_->reserved;
  Bytes now = limited.load(std::memory_order_relaxed);
  do {
    if (bytes > left_of(limit_as_set(), now)) return false;
  } while (!limited.compare_exchange_weak(now, now + bytes, std::memory_order_relaxed));
  reserved_.fetch_add(bytes, std::memory_order_relaxed);
  return true;
}

void Footprint::cancel(Bytes bytes) noexcept {
  reserved_.fetch_sub(bytes, std::memory_order_relaxed);
  account_->reserved.fetch_sub(bytes, std::memory_order_relaxed);
}

Bytes Footprint::limit() const noexcept {
  if (!in_host_) return limit_as_set();
  return left_of(limit_as_set(),
                 left_of(account_->reserved.load(std::memory_order_relaxed), reserved()));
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
  Bytes free = 0;
  if (in_host_) {
    free = host::available_bytes();
  } else {
    const driver::Scope scope(context_.handle);
    Bytes total = 0;
    driver::check(driver::api().mem_get_info(&free, &total), "read the device's free memory");
  }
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
