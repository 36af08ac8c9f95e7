// What the program may ask or do about memory, beside allocating and freeing.
#include "api/c/errors.hpp"
#include "base/log.hpp"
#include "preload/driver_pools/calls.hpp"
#include "preload/driver_pools/keeper.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/quota/driver_memory.hpp"
#include "preload/service/block_table.hpp"

namespace warmpool::preload::service {
namespace {

// The sum of what `visit` gives for the contexts of the current device, or of the others.
template <typename Visit>
Bytes sum_over(bool current_device, Visit visit) noexcept {
  if (!may_hold_memory() || process::cuda_is_gone()) return 0;
  const std::optional<int> device = driver::peek_current_device({});
  const ContextsLast lasting;
  Bytes sum = 0;
  for (const Served& context : all_served()) {
    if ((context->device() == device) != current_device) continue;
    code_of(LogLevel::info, [&] { sum += visit(*context); });
  }
  return sum;
}

Bytes shrink_without_wait(ServedContext& context) {
  Arena* arena = context.pool().device_memory().arenas().living();
  return arena != nullptr ? arena->trimmer.shrink(0, Patience::never_wait) : 0;
}

Bytes trim(ServedContext& context) {
  Bytes released = 0;
  for (detail::KindPool& kind : context.pool().pools) released += kind.trim(0);
  return released;
}

Bytes cached_here(MemoryKind kind) noexcept {
  return sum_over(true, [&](ServedContext& context) {
    const Stats now = context.pool().pools[kind].stats();
    return now.cached_bytes + now.waiting_bytes;
  });
}

Bytes free_in_quota(Bytes cached) noexcept {
  const std::optional<int> device = driver_pools::current_device();
  const Quota* quota = device ? quota::of(*device) : nullptr;
  if (quota == nullptr) return Footprint::kNoLimit;
  driver_memory::recount(*device);
  if (!process_settings().managed_limit) cached += cached_here(MemoryKind::managed);
  return left_of(quota->limit(), left_of(quota->taken(), cached));
}

}  // namespace

std::optional<Block> block_around(CUdeviceptr address) noexcept {
  const std::optional<Entry> entry =
      may_hold_memory() ? block_table().around(address) : std::nullopt;
  return entry ? std::optional(entry->block) : std::nullopt;
}

std::size_t free_bytes(std::size_t in_driver, std::size_t total) noexcept {
  const Bytes cached = driver_pools::unused_bytes() + cached_here(MemoryKind::device);
  Bytes free = in_driver + cached;
  if (quota::applies()) free = std::min(free, free_in_quota(cached));
  // Another thread may have cached a block between the two readings.
  return std::min(free, total);
}

// A kernel may be waiting for this thread, so what needs a wait goes last. The call may have been
// about any device.
bool make_room() noexcept {
  return sum_over(true, shrink_without_wait) != 0 || sum_over(false, shrink_without_wait) != 0 ||
         driver_pools::give_back() || sum_over(true, trim) != 0 || sum_over(false, trim) != 0 ||
         driver_pools::give_back_after_wait();
}

void never_reuse(CUdeviceptr address) noexcept {
  if (!may_hold_memory() || process::cuda_is_gone()) return;
  code_of(LogLevel::info, [&] {
    block_table().update(address, [](Entry& entry) {
      if (entry.kind != nullptr && entry.block.kind != MemoryKind::pinned) entry.disown();
    });
  });
}

// Another process may keep an exported block mapped, so it must never serve again.
Answer before_export(CUdeviceptr address) noexcept {
  if (!may_hold_memory() || process::cuda_is_gone()) return std::nullopt;
  // After a fault nothing is exported, and the driver says why.
  if (driver::is_kernel_fault(context_error())) return std::nullopt;
  bool refused = false;
  const int code = code_of(LogLevel::info, [&] {
    block_table().update(address, [&](Entry& entry) {
      refused = entry.kind != nullptr && entry.block.kind != MemoryKind::pinned && !entry.disown();
    });
  });
  if (code != 0) return static_cast<CUresult>(code);
  if (!refused) return std::nullopt;
  log::write(LogLevel::error,
             "cannot export a block by cudaIpcGetMemHandle: it is not an allocation of its own\n  "
             "set WARMPOOL_BACKING=whole, which is the preload's default");
  return CUDA_ERROR_INVALID_VALUE;
}

}  // namespace warmpool::preload::service
