// The frees, and what the driver would say of a bad one.
#include "api/c/errors.hpp"
#include "api/default_pools.hpp"
#include "base/log.hpp"
#include "preload/captures.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/service/block_table.hpp"

namespace warmpool::preload::service {
namespace {

using detail::KindPool;

// The driver would really free a cached block, so freeing one again must not reach it.
bool is_in_a_pool(CUdeviceptr address) {
  // A linked copy of the library may use a default pool that no hook has.
  for (const MemoryKind kind : kMemoryKinds) {
    if (is_owned_by_a_default_pool(kind, pointer_to(Address{address}))) return true;
  }
  const auto find = [&](bool certainly) {
    for (const Served& context : all_served()) {
      if (certainly) context->notice_reset();
      if (context->contains(Address{address})) return true;
    }
    return false;
  };
  // Memory that the pool has never had is told with no wait.
  if (!find(false)) return false;
  const ContextsLast lasting;
  return find(true);
}

// The pool's driver calls have ended, but the program's still work.
Answer free_at_exit(const Entry& entry, bool waits) {
  const Arena* arena = entry.kind->arenas().latest();
  if (arena->backing().traits.fit == Fit::whole) return std::nullopt;
  if (waits) allocate_and_free();
  return CUDA_SUCCESS;
}

// Only then does one context's fence cover every use of the block.
bool is_reached_by_its_context_alone(const Entry& entry) {
  const ServedContext& context = *entry.context;
  if (context.has_peers || current_context() != context.handle()) return false;
  if (!entry.kind->traits().reached_by_other_devices) return true;
  for (int device = 0; device < driver::loaded()->devices; ++device) {
    if ((device != context.device() || !context.is_primary()) && is_active(device)) return false;
  }
  return created_contexts().size() == (context.is_primary() ? 0 : 1);
}

bool free_deferred(const Entry& entry) {
  if (process_settings().free != FreeMode::deferred || driver::api().ctx_record_event == nullptr ||
      !is_reached_by_its_context_alone(entry) || context_error() != CUDA_SUCCESS) {
    return false;
  }
  Arena* arena = entry.kind->arenas().living();
  if (arena == nullptr) return false;
  const std::shared_ptr<Lane> lane = KindPool::streamless_lane(*arena);
  const captures::Exclusion no_capture;
  return arena->freer.free(*lane, Address{entry.block.begin},
                           after::Context{static_cast<bool>(no_capture)});
}

// Every context can reach pinned and managed memory. The pool waits only for the other devices'
// primary ones.
void wait_for_contexts_unknown_to_the_pool(const Entry& entry, const ContextsLast& /*lasting*/) {
  std::vector<CUcontext> others = created_contexts();
  if (!entry.context->is_primary()) others.push_back(primary_context(entry.context->device()));
  Arena* arena = entry.kind->arenas().living();
  if (arena == nullptr) return;
  for (CUcontext other : others) {
    if (other != nullptr && other != entry.context->handle())
      arena->finisher.context_wait().wait_for_foreign(other);
  }
}

void free_after_wait(const Entry& entry) {
  if (!entry.kind->traits().reached_by_other_devices)
    return entry.kind->deallocate(entry.pointer());
  const ContextsLast lasting;
  wait_for_contexts_unknown_to_the_pool(entry, lasting);
  entry.kind->deallocate(entry.pointer());
}

Answer free_now_or_deferred(Entry& entry) {
  if (free_deferred(entry)) return CUDA_SUCCESS;
  free_after_wait(entry);
  code_of(LogLevel::info, [&] { entry.context->release_idle_memory(); });
  return CUDA_SUCCESS;
}

template <typename Free>
Answer free_entry(Entry& entry, Patience patience, Free free) noexcept {
  Answer answer;
  if (entry.kind == nullptr) return answer;
  const int code =
      process::cuda_is_gone() ? 0 : code_of(LogLevel::info, [&] { answer = free(entry); });
  // Exit may also have begun during the call, which then changed nothing or never happened.
  if (process::cuda_is_gone() && entry.kind != nullptr && (code != 0 || !answer))
    return free_at_exit(entry, patience == Patience::may_wait);
  if (code != 0) return static_cast<CUresult>(code);
  const bool freed = answer == CUDA_SUCCESS && !process::cuda_is_gone();
  if (Arena* arena = freed ? entry.kind->arenas().latest() : nullptr) {
    CacheBound& bound = entry.context->cache_bound(*entry.kind);
    bound.remove_live(*arena, entry.size, entry.slack);
    code_of(LogLevel::info, [&] { bound.enforce(*arena, patience); });  // The free has succeeded.
  }
  return answer;
}

// What the driver says of a bad pointer. A kernel's fault comes first.
CUresult refusal() {
  const CUresult error = context_error();
  return error == CUDA_SUCCESS || error == CUDA_ERROR_INVALID_CONTEXT ? CUDA_ERROR_INVALID_VALUE
                                                                      : error;
}

// The driver would call these invalid, had it never heard of the pool's memory.
Answer refuse_if_in_a_pool(CUdeviceptr address) noexcept {
  bool found = false;
  if (may_hold_memory() && !process::cuda_is_gone())
    code_of(LogLevel::info, [&] { found = is_in_a_pool(address); });
  return found ? Answer(refusal()) : std::nullopt;
}

template <typename Free>
Answer free_block(CUdeviceptr address, bool pinned, Patience patience, Free free) noexcept {
  std::optional<Entry> entry = may_hold_memory() ? block_table().take(address) : std::nullopt;
  if (!entry) return refuse_if_in_a_pool(address);
  const Answer answer = (entry->block.kind == MemoryKind::pinned) == pinned
                            ? free_entry(*entry, patience, free)
                            : refusal();
  if (answer && answer != CUDA_SUCCESS) block_table().add(std::move(*entry));
  return answer;
}

}  // namespace

Answer free_device(CUdeviceptr address) noexcept {
  return free_block(address, false, Patience::may_wait, free_now_or_deferred);
}

Answer free_pinned(void* pointer) noexcept {
  return free_block(number(address_of(pointer)), true, Patience::may_wait, free_now_or_deferred);
}

Answer free_device_async(CUdeviceptr address, CUstream stream) noexcept {
  return free_block(address, false, Patience::never_wait, [&](Entry& entry) -> Answer {
    if (entry.block.kind == MemoryKind::managed) return CUDA_ERROR_NOT_SUPPORTED;  // As the driver.
    // Fencing another context's stream can wait.
    CUcontext own = entry.context->handle();
    if (StreamRef::of(stream, own).context != own && entry.disown()) return std::nullopt;
    entry.kind->deallocate_and_fence(entry.pointer(), stream);
    return CUDA_SUCCESS;
  });
}

// The driver knows the pool's slabs as registered memory, and the program knows them as allocated.
Answer before_registration(void* pointer) noexcept {
  return refuse_if_in_a_pool(number(address_of(pointer)));
}

}  // namespace warmpool::preload::service
