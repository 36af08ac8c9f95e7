#include "api/default_pools.hpp"

#include <algorithm>
#include <array>

#include "api/owner/election.hpp"
#include "api/owner/forward.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"

namespace warmpool {

using detail::LocalPool;
using owner::Question;

constinit std::atomic<LocalPool*> only_pool = nullptr;

[[gnu::weak]] std::unique_ptr<Pool> make_owned_default_pool(int device) {
  return std::make_unique<Pool>(device);
}

namespace {

// Never destroyed, so static destructors can free. Each is set once, with release.
constinit std::array<std::atomic<Pool*>, kMostDevices> default_pools{};

// Takes no lock, because a fork could leave one held. A pool that loses the race has made no driver
// call.
[[gnu::noinline]] Pool& make_default_pool(int device) {
  if (device < 0 || device >= kMostDevices) {
    fail(Code::invalid_device, formatted("there is no device {}", device));
  }
  auto made =
      owner::is_another_copy() ? owner::forward::open(device) : make_owned_default_pool(device);
  Pool* first = nullptr;
  return default_pools[static_cast<std::size_t>(device)].compare_exchange_strong(first, made.get())
             ? *made.release()
             : *first;
}

// Only the copy that owns the default pools calls the functions below.

[[gnu::noinline]] int device_before_the_first_call() {
  return driver::peek_current_device(Settings::from_environment().driver).value_or(0);
}

[[gnu::always_inline]] inline int current_device() {
  const driver::Info* info = driver::loaded();
  if (info == nullptr) return device_before_the_first_call();
  if (info->devices > 1) return driver::peek_current_device({}).value_or(0);
  only_pool.store(&LocalPool::of(default_pool(0)), std::memory_order_release);
  return 0;
}

// The device of the first default pool that `matches`.
template <typename Matches>
std::optional<int> find_device(Matches matches) {
  for (const std::atomic<Pool*>& slot : default_pools) {
    const Pool* pool = slot.load(std::memory_order_acquire);
    if (pool != nullptr && matches(LocalPool::of(*pool))) {
      return static_cast<int>(&slot - default_pools.data());
    }
  }
  return std::nullopt;
}

// After a reset that its pool has not noticed, an address from the driver may be another device's.
bool holds(LocalPool& pool, MemoryKind kind, const void* pointer) {
  const Arena* arena = pool.pools[kind].arenas().latest();
  if (arena != nullptr && arena->backing().traits.is_mapped) return pool.pools[kind].holds(pointer);
  return pool.pools.owns(kind, pointer);
}

[[gnu::noinline]] int device_that_can_explain(MemoryKind kind, const void* pointer) {
  const auto can_explain = [&](LocalPool& pool) {
    return !pool.pools.pool_of(kind, pointer).explain_pointer(address_of(pointer)).empty();
  };
  const std::optional<int> found =
      process::cuda_is_gone() ? std::nullopt : find_device(can_explain);
  return found ? *found : current_device();
}

}  // namespace

Pool& default_pool(int device) {
  const auto index = static_cast<std::size_t>(device);
  Pool* pool =
      index < default_pools.size() ? default_pools[index].load(std::memory_order_acquire) : nullptr;
  return pool != nullptr ? *pool : make_default_pool(device);
}

Pool& default_pool() { return default_pool(current_default_device()); }

int current_default_device() {
  if (shortcut() != nullptr) return 0;
  return owner::is_another_copy() ? owner::forward::answer(Question::current_device)
                                  : current_device();
}

int device_to_free_on(MemoryKind kind, const void* pointer) {
  if (owner::is_another_copy()) {
    return owner::forward::answer(Question::device_to_free_on, kind, pointer);
  }
  const auto found = find_device([=](LocalPool& pool) { return holds(pool, kind, pointer); });
  return found ? *found : device_that_can_explain(kind, pointer);
}

bool is_owned_by_a_default_pool(MemoryKind kind, const void* pointer) noexcept {
  if (owner::is_another_copy()) {
    return owner::forward::has_kind(kind) &&
           owner::forward::answer(Question::is_owned, kind, pointer) != 0;
  }
  return find_device([&](LocalPool& pool) { return pool.pools.owns(kind, pointer); }).has_value();
}

bool is_in_a_default_pool(const void* pointer) noexcept {
  if (owner::is_another_copy()) {
    return owner::forward::answer(Question::is_contained, MemoryKind::device, pointer) != 0;
  }
  const auto contains = [&](LocalPool& pool) {
    return std::ranges::any_of(pool.pools, [&](detail::KindPool& kind) {
      if (kind.owns(pointer)) return true;
      // The rest takes locks, which a forked child may find held.
      if (process::cuda_is_gone()) return false;
      bool found = false;
      kind.visit_arenas([&found, pointer](Arenas& each) {
        const Arena* arena = each.latest();
        // After a reset the driver may have given the address to someone else.
        found |=
            arena != nullptr && arena->contains(address_of(pointer)) && arena->context().is_alive();
      });
      return found;
    });
  };
  return find_device(contains).has_value();
}

}  // namespace warmpool
