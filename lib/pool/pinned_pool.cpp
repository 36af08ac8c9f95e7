#include "pool/pinned_pool.hpp"

#include "base/failure.hpp"
#include "memory/host.hpp"
#include "settings/table.hpp"

namespace warmpool::detail {
namespace {

constexpr Bytes kMostUnfenced = kGiB;
constexpr unsigned kKnownFlags =
    CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;

std::optional<Amount> in_host_bytes(const std::optional<Amount>& limit) {
  if (!limit) return std::nullopt;
  return Amount(std::max(limit->bytes_of(host::total_bytes()), Bytes{1}));
}

// The other settings are about device memory.
Settings for_pinned_memory(const Settings& all) {
  Settings settings;
  settings.limit = in_host_bytes(all.pinned_limit);
  settings.thread_cache = all.thread_cache;
  settings.unfenced_budget =
      std::min(all.unfenced_budget.bytes_of(host::total_bytes()), kMostUnfenced);
  settings.driver = all.driver;
  return settings;
}

}  // namespace

PinnedPool::PinnedPool(KindPool& device, const Settings& settings)
    : PinnedPool(device, for_pinned_memory(settings), std::make_shared<Account>()) {}

PinnedPool::PinnedPool(KindPool& device, const Settings& settings,
                       const std::shared_ptr<Account>& total)
    : plain_(device, settings, {Memory::Kind::pinned, total}),
      write_combined_(device, settings, {Memory::Kind::write_combined, total}) {
  plain_.share_limit_with(write_combined_);
  write_combined_.share_limit_with(plain_);
}

void* PinnedPool::allocate_with_flags(Bytes bytes, unsigned flags, Effort effort) {
  if ((flags & ~kKnownFlags) != 0) {
    fail(Code::invalid_value,
         "cannot allocate pinned memory with the flags " + std::to_string(flags) +
             "\n  they are cudaHostAlloc's: 1 portable, 2 mapped, 4 write-combined");
  }
  if ((flags & CU_MEMHOSTALLOC_WRITECOMBINED) == 0) return plain_.allocate(bytes, effort);
  // After a reset the new block may get the address of an old one, which `kind_of` would find.
  if (bytes != 0) plain_.arenas().living();
  return write_combined_.allocate(bytes, effort);
}

KindPool& PinnedPool::look_up_kind_of(const void* pointer) {
  const bool combined = write_combined_.holds(pointer) ||
                        (pointer != nullptr && !process::cuda_is_gone() &&
                         !write_combined_.explain_pointer(address_of(pointer)).empty());
  return combined ? write_combined_ : plain_;
}

Bytes PinnedPool::trim(Bytes keep) {
  if (process::cuda_is_gone()) return 0;
  const Bytes released = write_combined_.trim(left_of(keep, plain_.stats().reserved_bytes));
  return released + plain_.trim(left_of(keep, write_combined_.stats().reserved_bytes));
}

void PinnedPool::set_limit(std::optional<Amount> limit) {
  Settings changed;
  changed.pinned_limit = limit;
  settings::validate(changed);
  write_combined_.set_limit(in_host_bytes(limit));
  plain_.set_limit(in_host_bytes(limit));
}

Stats PinnedPool::stats() {
  Stats sum = plain_.stats();
  add_kind(sum, write_combined_.stats());
  return sum;
}

}  // namespace warmpool::detail
