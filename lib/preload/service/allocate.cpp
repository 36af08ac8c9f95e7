// Whatever the pool cannot serve, for any reason but the user's limit, is left to the driver.
#include <unistd.h>

#include <climits>
#include <cstring>

#include "base/log.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/service/block_table.hpp"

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

// A whole block may serve a smaller request, and the difference cannot be taken back while it is
// live. So that a program which fits without the pool fits with it, all of that stays small.
constexpr Bytes kSlackShare = 512;

bool admit_slack(Entry& entry) {
  Arena& arena = *entry.kind->arenas().latest();
  const Address block{entry.block.begin};
  if (arena.backing().traits.fit == Fit::split || process_settings().limit) return true;
  entry.slack =
      round_up(arena.blocks().at(block).size(), kRegion) - round_up(entry.block.bytes, kRegion);
  if (entry.slack == 0 ||
      block_table().slack() + entry.slack <= arena.context().device_bytes / kSlackShare)
    return true;
  // Nothing has used it, so it is still finished.
  static_cast<void>(
      arena.freer.free(*KindPool::streamless_lane(arena), block, after::LanesStream{}));
  return false;
}

void zero(ServedContext& context, const Entry& entry) {
  if (entry.block.pinned_flags) {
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

// Null if the driver should serve it.
void* take(const Served& context, Bytes bytes, std::optional<unsigned> flags) {
  detail::LocalPool& pool = context->pool();
  void* const block = flags ? pool.pools.allocate_pinned(in_whole_pages(bytes), *flags)
                            : pool.device_memory().allocate(bytes);
  KindPool& kind = pool.pools.pool_of(flags ? MemoryKind::pinned : MemoryKind::device, block);
  // With unified addressing the driver calls all pinned memory mapped.
  if (flags) *flags |= CU_MEMHOSTALLOC_DEVICEMAP;
  Entry entry{{number(address_of(block)), bytes, flags}, context, &kind, kind.arena_serial()};
  if (!admit_slack(entry)) return nullptr;
  if (process_settings().zero) zero(*context, entry);
  block_table().add(std::move(entry));
  return block;
}

Answer allocate(void*& block, Bytes bytes, std::optional<unsigned> pinned_flags) noexcept {
  try {
    const Served context = served(current_context());
    // After a fault the driver fails every allocation, and so must a hit.
    if (!context || context_error() != CUDA_SUCCESS) return std::nullopt;
    if (pinned_flags && pinned_memory_may_be_exported()) return std::nullopt;
    void* const taken = take(context, bytes, pinned_flags);
    if (taken == nullptr) return std::nullopt;
    block = taken;
    return CUDA_SUCCESS;
  } catch (const OutOfMemory&) {
    const bool limited = pinned_flags ? process_settings().pinned_limit.has_value()
                                      : process_settings().limit.has_value();
    log::write_current_exception(LogLevel::info);
    if (limited) return CUDA_ERROR_OUT_OF_MEMORY;
  } catch (...) {
    log::write_current_exception(LogLevel::info);
  }
  return std::nullopt;
}

}  // namespace

Answer allocate_device(CUdeviceptr* address, std::size_t bytes) noexcept {
  void* block = nullptr;
  const Answer answer = allocate(block, bytes, std::nullopt);
  if (answer == CUDA_SUCCESS) *address = number(address_of(block));
  return answer;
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
  return allocate(*pointer, bytes, flags);
}

}  // namespace warmpool::preload::service
