// Whatever the pool cannot serve is left to the driver, unless only the pool keeps its kind's
// limit.
#include <unistd.h>

#include <climits>
#include <cstring>

#include "base/log.hpp"
#include "memory/host.hpp"
#include "pool/region/named_region.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/managed_hints.hpp"
#include "preload/mode.hpp"
#include "preload/service/block_table.hpp"
#include "record/retry.hpp"

namespace warmpool::preload::service {
namespace {

using detail::KindPool;

// Programs count on a large pinned block beginning a page, as for direct I/O. It does if all sizes
// of its zone are whole pages of the host; 4 KiB alone would share a zone with smaller ones.
Bytes in_whole_pages(Bytes bytes) {
  constexpr Bytes kSmallestPage = 4 * kKiB;
  if (bytes < kSmallestPage || bytes > kLargestBlock) return bytes;
  return std::max(round_up(bytes, static_cast<Bytes>(getpagesize())), 2 * kSmallestPage);
}

// The driver promises a dma-buf only for pinned memory that it has allocated itself, and the pool's
// slabs are registered. The attribute is HOST_ALLOC_DMA_BUF_SUPPORTED, which CUDA 12 lacks.
bool pinned_memory_may_be_exported() {
  static const bool supported = [] {
    constexpr auto kAttribute = static_cast<CUdevice_attribute>(146);
    const auto ask = driver::api().device_get_attribute;
    for (int device = 0; device < driver::loaded()->devices; ++device) {
      if (int value = 0; ask(&value, kAttribute, device) == CUDA_SUCCESS && value != 0) return true;
    }
    return false;
  }();
  return supported;
}

// Whole blocks of device memory have a fit of their own; see cache_policy.hpp.
void* take_device(ServedContext& context, Bytes bytes, Bytes& slack) {
  const OutsideRegions outside;  // The table of blocks knows only the pool's own arenas.
  KindPool& pool = context.pool().device_memory();
  const Arena& arena = pool.arenas().open();
  const BackingTraits& backing = arena.backing().traits;
  if (backing.fit != Fit::whole || !backing.keeps_blocks || bytes > kLargestBlock)
    return pool.allocate(bytes);
  // Under a limit, the program may count on every byte of it.
  const Request request =
      context.cache_bound(pool).request_for(arena, bytes, !process_settings().limit);
  void* const block = pool.allocate_as(bytes, request);
  slack = pool.arenas().latest()->blocks().at(address_of(block)).size() - request.size;
  return block;
}

void* take_managed(KindPool& pool, Bytes bytes) {
  if (bytes > kLargestBlock) return pool.allocate(bytes);  // It is refused.
  // A limit counts every page, and a device without concurrent access backs every page.
  const bool spare_is_free =
      !process_settings().limit && !process_settings().managed_limit &&
      pool.arenas().open().context().has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
  void* const block = pool.allocate_as(
      bytes, managed_request_for(round_up(bytes, host::page_size()), spare_is_free));
  if (!managed_hints::were_given) return block;
  Arena& arena = *pool.arenas().latest();
  try {
    arena.backing().renew({address_of(block), arena.blocks().at(address_of(block)).size()});
  } catch (...) {
    pool.deallocate_unused(block);
    throw;
  }
  return block;
}

void zero(ServedContext& context, const Entry& entry) {
  if (entry.block.kind == MemoryKind::pinned) {
    std::memset(entry.pointer(), 0, entry.block.bytes);
    return;
  }
  try {
    context.zero(entry.pointer(), entry.block.bytes);
  } catch (...) {
    entry.kind->deallocate(entry.pointer());
    throw;
  }
}

void* take(const Served& context, MemoryKind kind, Bytes bytes, unsigned flags) {
  detail::KindPools& pools = context->pool().pools;
  Entry entry{{.bytes = bytes, .kind = kind}, context};
  void* block = nullptr;
  switch (kind) {
    case MemoryKind::device:
      block = take_device(*context, bytes, entry.slack);
      break;
    case MemoryKind::pinned:
      block = pools.allocate_pinned(in_whole_pages(bytes), flags);
      // With unified addressing the driver calls all pinned memory mapped.
      entry.block.pinned_flags = flags | CU_MEMHOSTALLOC_DEVICEMAP;
      break;
    case MemoryKind::managed:
      block = take_managed(pools[kManagedRow], bytes);
      break;
  }
  entry.block.begin = number(address_of(block));
  entry.kind = &pools.pool_of(kind, block);
  const Arena& arena = *entry.kind->arenas().latest();
  entry.arena = arena.serial();
  entry.size = arena.blocks().at(address_of(block)).size();
  if (process_settings().zero) zero(*context, entry);
  context->cache_bound(*entry.kind).add_live(arena, entry.size, entry.slack);
  block_table().add(std::move(entry));
  return block;
}

Answer allocate(void*& block, MemoryKind kind, Bytes bytes, unsigned flags = 0) noexcept {
  // The quota covers device memory that passes through.
  const bool may_pass =
      kind == MemoryKind::device ||
      !(process_settings().*warmpool::kKinds.at(static_cast<std::size_t>(kind)).limit);
  std::optional<retry::Expected> retried;
  if (may_pass) retried.emplace();
  try {
    const Served context = served(current_context());
    // After a fault the driver fails every allocation, and so must a hit.
    if (!context || context_error() != CUDA_SUCCESS) return std::nullopt;
    if (kind == MemoryKind::pinned && pinned_memory_may_be_exported()) return std::nullopt;
    block = take(context, kind, bytes, flags);
    return CUDA_SUCCESS;
  } catch (const OutOfMemory&) {
    log::write_current_exception(LogLevel::info);
    if (!may_pass) return CUDA_ERROR_OUT_OF_MEMORY;
  } catch (...) {
    log::write_current_exception(LogLevel::info);
  }
  return std::nullopt;
}

Answer allocate(CUdeviceptr* address, MemoryKind kind, Bytes bytes) noexcept {
  void* block = nullptr;
  const Answer answer = allocate(block, kind, bytes);
  if (answer == CUDA_SUCCESS) *address = number(address_of(block));
  return answer;
}

}  // namespace

Answer allocate_device(CUdeviceptr* address, std::size_t bytes) noexcept {
  return allocate(address, MemoryKind::device, bytes);
}

Answer allocate_managed(CUdeviceptr* address, std::size_t bytes) noexcept {
  return allocate(address, MemoryKind::managed, bytes);
}

Answer allocate_pitched(CUdeviceptr* address, std::size_t* pitch, std::size_t width_bytes,
                        std::size_t height, unsigned element_bytes) noexcept {
  if ((element_bytes != 4 && element_bytes != 8 && element_bytes != 16) ||
      width_bytes > INT_MAX - kUnit)
    return std::nullopt;
  const Bytes row = round_up(width_bytes, kUnit);
  const Answer answer = allocate_device(address, detail::saturated_product(height, row));
  if (answer == CUDA_SUCCESS) *pitch = row;
  return answer;
}

Answer allocate_pinned(void** pointer, std::size_t bytes, unsigned flags) noexcept {
  return allocate(*pointer, MemoryKind::pinned, bytes, flags);
}

}  // namespace warmpool::preload::service
