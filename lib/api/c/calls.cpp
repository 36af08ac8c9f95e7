#include <cstring>

#include "api/c/errors.hpp"
#include "api/default_pools.hpp"
#include "api/owner/election.hpp"
#include "api/owner/forward.hpp"
#include "base/failure.hpp"
#include "base/printable.hpp"
#include "memory/host.hpp"
#include "record/stat_names.hpp"
#include "warmpool/warmpool.h"

namespace warmpool {
namespace {

using detail::LocalPool;

template <typename Allocate>
int allocate_into(void** block, size_t bytes, Allocate allocate) noexcept {
  return code_of([&] {
    require_not_null(block);
    *block = nullptr;
    if (bytes != 0) *block = allocate();
  });
}

template <typename Allocate>
int try_allocate_into(void** block, size_t bytes, Allocate allocate) noexcept {
  const int code = allocate_into(block, bytes, allocate);
  if (code != 0 || bytes == 0 || *block != nullptr) return code;
  return remember(static_cast<int>(Code::out_of_memory),
                  "warmpool: no free block fits, and this call neither grows the pool nor waits");
}

int allocate_pitched_into(void** block, size_t* pitch, size_t width, size_t height,
                          std::optional<Stream> stream) noexcept {
  if (pitch != nullptr) *pitch = 0;
  return allocate_into(block, std::min(width, height), [&] {
    require_not_null(pitch);
    Pool& pool = default_pool();
    const Pitched made = stream ? pool.allocate_pitched(width, height, *stream)
                                : pool.allocate_pitched(width, height);
    *pitch = made.pitch;
    return made.data;
  });
}

int copy_batch(Direction direction, const warmpool_copy* pieces, size_t count,
               CUstream stream) noexcept {
  return code_of([&] {
    if (count != 0) require_not_null(pieces);
    std::vector<Copy> batch;
    batch.reserve(count);
    for (const warmpool_copy& piece : std::span(pieces, count))
      batch.push_back({piece.to, piece.from, piece.bytes});
    Pool& pool = default_pool();
    direction == Direction::to_device ? pool.copy_to_device(batch.data(), count, stream)
                                      : pool.copy_to_host(batch.data(), count, stream);
  });
}

std::optional<Amount> as_limit(size_t bytes) {
  return bytes == SIZE_MAX ? std::nullopt : std::optional<Amount>(bytes);
}

int read_stat(const char* name, unsigned long long* value,
              Stats (Pool::*figures)() const) noexcept {
  return code_of([&] {
    require_not_null(value);
    const std::string_view wanted = name != nullptr ? name : "";
    std::string known;
    for (const NamedStat& stat : kNamedStats) {
      if (stat.name == wanted) {
        *value = (default_pool().*figures)().*stat.field;
        return;
      }
      known += (known.empty() ? "" : ", ") + std::string(stat.name);
    }
    fail(Code::invalid_value, "there is no figure " + excerpt(wanted) + "\n  there are: " + known);
  });
}

}  // namespace
}  // namespace warmpool

using namespace warmpool;  // NOLINT(google-build-using-namespace)

int warmpool_malloc(void** block, size_t bytes) {
  return allocate_into(block, bytes, [&] {
    LocalPool* pool = shortcut();
    return pool != nullptr ? pool->device_memory().allocate(bytes) : default_pool().allocate(bytes);
  });
}

int warmpool_free(void* block) {
  if (block == nullptr) return 0;
  return code_of([&] {
    LocalPool* pool = shortcut();
    pool != nullptr ? pool->device_memory().deallocate(block) : pool_of(block).deallocate(block);
  });
}

int warmpool_malloc_async(void** block, size_t bytes, CUstream stream) {
  return allocate_into(block, bytes, [&] {
    LocalPool* pool = shortcut();
    return pool != nullptr ? pool->device_memory().allocate(bytes, stream)
                           : default_pool().allocate(bytes, stream);
  });
}

int warmpool_free_async(void* block, CUstream stream) {
  if (block == nullptr) return 0;
  return code_of([&] {
    LocalPool* pool = shortcut();
    pool != nullptr ? pool->device_memory().deallocate(block, stream)
                    : pool_of(block).deallocate(block, stream);
  });
}

int warmpool_malloc_aligned_async(void** block, size_t bytes, size_t alignment, CUstream stream) {
  return allocate_into(block, bytes, [&] {
    LocalPool* pool = shortcut();
    return pool != nullptr
               ? pool->device_memory().allocate_aligned(bytes, Alignment(alignment), Stream(stream))
               : default_pool().allocate(bytes, Alignment(alignment), stream);
  });
}

int warmpool_try_malloc_async(void** block, size_t bytes, CUstream stream) {
  return try_allocate_into(block, bytes, [&] {
    LocalPool* pool = shortcut();
    return pool != nullptr ? pool->device_memory().allocate(bytes, stream, Effort::no_growth)
                           : default_pool().try_allocate(bytes, stream);
  });
}

int warmpool_malloc_pitch(void** block, size_t* pitch, size_t width_bytes, size_t height) {
  return allocate_pitched_into(block, pitch, width_bytes, height, std::nullopt);
}

int warmpool_malloc_pitch_async(void** block, size_t* pitch, size_t width_bytes, size_t height,
                                CUstream stream) {
  return allocate_pitched_into(block, pitch, width_bytes, height, Stream(stream));
}

int warmpool_host_alloc(void** block, size_t bytes, unsigned flags) {
  return allocate_into(block, bytes, [&] {
    LocalPool* pool = shortcut();
    return pool != nullptr ? pool->pools.allocate_pinned(bytes, flags)
                           : default_pool().allocate_pinned(bytes, flags);
  });
}

int warmpool_try_host_alloc(void** block, size_t bytes, unsigned flags) {
  return try_allocate_into(block, bytes, [&] {
    LocalPool* pool = shortcut();
    return pool != nullptr ? pool->pools.allocate_pinned(bytes, flags, Effort::no_growth)
                           : default_pool().try_allocate_pinned(bytes, flags);
  });
}

int warmpool_host_free(void* block) {
  if (block == nullptr) return 0;
  return code_of([&] {
    LocalPool* pool = shortcut();
    pool != nullptr ? pool->pools.pool_of(MemoryKind::pinned, block).deallocate(block)
                    : pool_of(block, MemoryKind::pinned).deallocate_pinned(block);
  });
}

int warmpool_host_free_async(void* block, CUstream stream) {
  if (block == nullptr) return 0;
  return code_of([&] {
    LocalPool* pool = shortcut();
    pool != nullptr ? pool->pools.pool_of(MemoryKind::pinned, block).deallocate(block, stream)
                    : pool_of(block, MemoryKind::pinned).deallocate_pinned(block, stream);
  });
}

int warmpool_managed_alloc(void** block, size_t bytes) {
  return allocate_into(block, bytes, [&] { return default_pool().allocate_managed(bytes); });
}

int warmpool_managed_free(void* block) {
  if (block == nullptr) return 0;
  return code_of([&] { pool_of(block, MemoryKind::managed).deallocate_managed(block); });
}

int warmpool_managed_free_async(void* block, CUstream stream) {
  if (block == nullptr) return 0;
  return code_of([&] { pool_of(block, MemoryKind::managed).deallocate_managed(block, stream); });
}

void warmpool_host_share_with_children(void) {
  host::share_with_children();
  // Before its first default pool, this copy does not look for the owner; `forward::open` tells the
  // owner later.
  if (owner::elected != nullptr && owner::is_another_copy()) owner::forward::share_with_children();
}

int warmpool_copy_to_device(void* to, const void* from, size_t bytes, CUstream stream) {
  return code_of([&] { default_pool().copy_to_device(to, from, bytes, stream); });
}

int warmpool_copy_to_host(void* to, const void* from, size_t bytes, CUstream stream) {
  return code_of([&] { default_pool().copy_to_host(to, from, bytes, stream); });
}

int warmpool_copy_batch_to_device(const warmpool_copy* pieces, size_t count, CUstream stream) {
  return copy_batch(Direction::to_device, pieces, count, stream);
}

int warmpool_copy_batch_to_host(const warmpool_copy* pieces, size_t count, CUstream stream) {
  return copy_batch(Direction::to_host, pieces, count, stream);
}

int warmpool_record_use(void* block, CUstream stream) {
  if (block == nullptr) return 0;
  return code_of([&] {
    MemoryKind kind = MemoryKind::device;  // Device memory best explains any other pointer.
    for (const MemoryKind other : {MemoryKind::pinned, MemoryKind::managed}) {
      if (is_owned_by_a_default_pool(other, block)) kind = other;
    }
    pool_of(block, kind).record_use(block, stream);
  });
}

int warmpool_owns(const void* pointer) {
  return is_owned_by_a_default_pool(MemoryKind::device, pointer) ? 1 : 0;
}

int warmpool_host_owns(const void* pointer) {
  return is_owned_by_a_default_pool(MemoryKind::pinned, pointer) ? 1 : 0;
}

int warmpool_managed_owns(const void* pointer) {
  return is_owned_by_a_default_pool(MemoryKind::managed, pointer) ? 1 : 0;
}

int warmpool_contains(const void* pointer) {
  return pointer != nullptr && is_in_a_default_pool(pointer) ? 1 : 0;
}

int warmpool_warm_up(size_t device_bytes) {
  return code_of([&] { default_pool().warm_up({device_bytes}); });
}

int warmpool_host_warm_up(size_t bytes) {
  return code_of([&] { default_pool().warm_up({0, bytes}); });
}

int warmpool_warm_up_from_profile(const char* path) {
  return code_of([&] {
    require_not_null(path);
    WarmUp plan;
    plan.profile = path;
    default_pool().warm_up(plan);
  });
}

int warmpool_save_profile(const char* path) {
  return code_of([&] {
    require_not_null(path);
    default_pool().save_profile(path);
  });
}

int warmpool_warm_up_thread(CUstream stream) {
  return code_of([&] { default_pool().warm_up_thread(stream); });
}

int warmpool_trim(void) {
  return code_of([] {
    Pool& pool = default_pool();
    pool.trim();
    pool.trim_pinned();
    pool.trim_managed();
  });
}

int warmpool_host_trim_to(size_t keep) {
  return code_of([&] { default_pool().trim_pinned(keep); });
}

int warmpool_managed_trim_to(size_t keep) {
  return code_of([&] { default_pool().trim_managed(keep); });
}

int warmpool_trim_to(size_t keep) {
  return code_of([&] { default_pool().trim(keep); });
}

int warmpool_set_limit(size_t bytes) {
  return code_of([&] { default_pool().set_limit(as_limit(bytes)); });
}

int warmpool_host_set_limit(size_t bytes) {
  return code_of([&] { default_pool().set_pinned_limit(as_limit(bytes)); });
}

int warmpool_managed_set_limit(size_t bytes) {
  return code_of([&] { default_pool().set_managed_limit(as_limit(bytes)); });
}

int warmpool_on_out_of_memory(warmpool_out_of_memory_callback callback, void* user_data) {
  const auto call = [=](const Shortage& shortage) {
    return callback(shortage.bytes, shortage.attempt, user_data) != 0;
  };
  return code_of([&] {
    default_pool().on_out_of_memory(callback != nullptr ? OutOfMemoryCallback(call) : nullptr);
  });
}

int warmpool_share_graph_memory(CUstream stream, unsigned long long group) {
  return code_of([&] { default_pool().share_graph_memory(stream, GraphGroup{group}); });
}

int warmpool_enable_peer_access(int peer_device) {
  return code_of([&] { default_pool().enable_peer_access(peer_device); });
}

int warmpool_export_block(warmpool_exported_block* exported, void* block) {
  return code_of([&] {
    require_not_null(exported);
    const ExportedBlock made = pool_of(block).export_block(block);
    static_assert(sizeof made == sizeof *exported);
    std::memcpy(exported, &made, sizeof made);
  });
}

int warmpool_get_stat(const char* name, unsigned long long* value) {
  return read_stat(name, value, &Pool::stats);
}

int warmpool_host_get_stat(const char* name, unsigned long long* value) {
  return read_stat(name, value, &Pool::pinned_stats);
}

int warmpool_managed_get_stat(const char* name, unsigned long long* value) {
  return read_stat(name, value, &Pool::managed_stats);
}
