#include "api/default_pools.hpp"

#include <algorithm>
#include <array>

#include "api/owner/election.hpp"
#include "api/owner/forward.hpp"
#include "base/failure.hpp"

namespace warmpool {

using detail::LocalPool;
using owner::Kind;
using owner::Question;

constinit std::atomic<LocalPool*> only_pool = nullptr;

constinit std::atomic<std::unique_ptr<Pool> (*)(int device)> default_pool_maker = nullptr;

namespace {

// Never destroyed, so static destructors can free. Each is set once, with release.
constinit std::array<std::atomic<Pool*>, kMostDevices> default_pools{};

// No lock, which a fork could leave held. A pool that loses the race has made no driver call.
[[gnu::noinline]] Pool& make_default_pool(int device) {
  if (device < 0 || device >= kMostDevices) {
    fail(Code::invalid_device, "there is no device " + std::to_string(device));
  }
  // In this order: the election may be what sets the maker.
  const auto maker = owner::is_another_copy() ? owner::forward::open : default_pool_maker.load();
  auto made = maker != nullptr ? maker(device) : std::make_unique<Pool>(device);
  Pool* first = nullptr;
  return default_pools[static_cast<std::size_t>(device)].compare_exchange_strong(first, made.get())
             ? *made.release()
             : *first;
}

// The rest of these are for the owner.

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
bool holds(LocalPool& pool, const void* pointer) {
  const Arena* arena = pool.memory.arenas().latest();
  return arena != nullptr && pool.memory.holds(pointer) &&
         (arena->backing() == Backing::mapped || pool.memory.owns(pointer));
}

[[gnu::noinline]] int device_that_can_explain(Kind kind, const void* pointer) {
  const auto can_explain = [&](LocalPool& pool) {
    detail::KindPool& memory = kind == Kind::pinned ? pool.pinned.kind_of(pointer) : pool.memory;
    return !memory.explain_pointer(address_of(pointer)).empty();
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

int device_to_free_on(Kind kind, const void* pointer) {
  if (owner::is_another_copy()) {
    return owner::forward::answer(Question::device_to_free_on, kind, pointer);
  }
  const auto found = kind == Kind::pinned
                         ? find_device([=](LocalPool& pool) { return pool.pinned.owns(pointer); })
                         : find_device([=](LocalPool& pool) { return holds(pool, pointer); });
  return found ? *found : device_that_can_explain(kind, pointer);
}

bool is_owned_by_a_default_pool(Kind kind, const void* pointer) noexcept {
  if (owner::is_another_copy()) {
    return owner::forward::answer(Question::is_owned, kind, pointer) != 0;
  }
  const auto owns = [&](LocalPool& pool) {
    return kind == Kind::pinned ? pool.pinned.owns(pointer) : pool.memory.owns(pointer);
  };
  return find_device(owns).has_value();
}

bool is_in_a_default_pool(const void* pointer) noexcept {
  if (owner::is_another_copy()) {
    return owner::forward::answer(Question::is_contained, Kind::device, pointer) != 0;
  }
  const auto contains = [&](LocalPool& pool) {
    if (pool.memory.owns(pointer) || pool.pinned.owns(pointer)) return true;
    // The rest takes locks, which a forked child may find held.
    if (process::cuda_is_gone()) return false;
    return std::ranges::any_of(pool.kinds(), [&](detail::KindPool* kind) {
      Arena* arena = kind->arenas().latest();
      // After a reset the driver may have given the address to someone else.
      return arena != nullptr && arena->contains(address_of(pointer)) &&
             arena->context().is_alive();
    });
  };
  return find_device(contains).has_value();
}

}  // namespace warmpool
