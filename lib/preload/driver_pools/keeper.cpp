#include "preload/driver_pools/keeper.hpp"

#include <set>
#include <span>

#include "api/c/errors.hpp"
#include "base/guarded.hpp"
#include "base/process/ticker.hpp"
#include "preload/captures.hpp"
#include "preload/driver_pools/calls.hpp"
#include "preload/driver_pools/kept_pool.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/service/service.hpp"

namespace warmpool::preload::driver_pools {
namespace {

// Nothing here is ever destroyed, since static destructors call in.
struct Keeper {
  std::array<KeptPool, kMostDevices> pools;
  Guarded<std::set<CUmemoryPool>> chosen;  // The program has set their thresholds. A leaf.
};

Keeper& keeper() {
  static auto* const instance = new Keeper;
  return *instance;
}

// Set before the first threshold is raised. It guards no data.
constinit std::atomic<bool> has_reviewed = false;

std::span<KeptPool> kept_pools() noexcept {
  if (!has_reviewed || !can_ask()) return {};
  return std::span(keeper().pools)
      .first(static_cast<std::size_t>(std::min(driver::loaded()->devices, kMostDevices)));
}

KeptPool& kept_on(int device) { return keeper().pools.at(static_cast<std::size_t>(device)); }

bool is_unchosen(CUmemoryPool pool) { return !keeper().chosen.lock()->contains(pool); }

// For a caller that may have no context, or may be at work on another device.
template <typename Visit>
void visit_raised_pools(Visit visit) noexcept {
  const std::span<KeptPool> pools = kept_pools();
  if (std::ranges::none_of(pools, &KeptPool::raised)) return;
  const auto visit_all = [&] {
    for (KeptPool& pool : pools) {
      if (pool.raised() == nullptr) continue;
      code_of(LogLevel::info, [&] {
        const driver::Scope scope(primary_context(static_cast<int>(&pool - pools.data())));
        visit(pool);
      });
    }
  };
  service::while_contexts_last(visit_all);
}

void start_idle_rounds() {
  const std::optional<std::chrono::milliseconds> age = process_settings().idle_release;
  if (!age) return;
  const auto period =
      std::clamp(*age / KeepPolicy::kRounds, std::chrono::milliseconds(1), Ticker::kLongestSleep);
  [[maybe_unused]] static const auto* const ticker = new Ticker([period] {
    if (!captures::any()) visit_raised_pools([](KeptPool& pool) { pool.end_round(); });
    return period;
  });
}

// Zeros without a current context.
KeptPool::Holding holding_here() noexcept {
  KeptPool::Holding holding;
  const std::optional<int> device = kept_pools().empty() ? std::nullopt : current_device();
  if (device) code_of(LogLevel::info, [&] { holding = kept_on(*device).holding(); });
  return holding;
}

}  // namespace

// An allocation in a capture belongs to the graph, and not to the pool.
void before_allocation(CUstream stream, CUmemoryPool pool, Bytes bytes) noexcept {
  if (bytes == 0 || !can_ask() || captures::any()) return;
  const std::optional<int> device = device_of(stream);
  if (!device) return;
  code_of(LogLevel::info, [&] {
    KeptPool& kept = kept_on(*device);
    if (pool != nullptr && pool != kept.raised() && pool != default_of(*device)) return;
    if (!kept.is_due(bytes)) return;
    has_reviewed = true;
    if (kept.review(*device, bytes, is_unchosen)) start_idle_rounds();
  });
}

// The block's device is not known, and need not be the current one.
void after_free() noexcept {
  for (KeptPool& pool : kept_pools()) {
    if (pool.is_large()) code_of(LogLevel::info, [&] { pool.review_after_free(); });
  }
}

bool is_raised(CUmemoryPool pool) noexcept {
  if (pool == nullptr || !has_reviewed) return false;
  return std::ranges::find(keeper().pools, pool, &KeptPool::raised) != keeper().pools.end();
}

void leave_to_program(CUmemoryPool pool) noexcept {
  if (pool == nullptr || process::cuda_is_gone()) return;
  code_of(LogLevel::info, [&] {
    keeper().chosen.lock()->insert(pool);
    for (KeptPool& kept : kept_pools()) {
      if (kept.was_used()) kept.lower(pool);
    }
  });
}

void forget(CUmemoryPool destroyed) noexcept {
  if (!process::cuda_is_gone()) keeper().chosen.lock()->erase(destroyed);
}

void before_counting_free_memory() noexcept {
  const KeptPool::Holding holding = holding_here();
  if (holding.used == 0 || holding.reserved <= holding.used) return;
  if (const std::optional<int> device = current_device())
    code_of(LogLevel::info, [&] { kept_on(*device).trim(); });
}

Bytes unused_bytes() noexcept {
  const KeptPool::Holding holding = holding_here();
  return holding.used == 0 ? holding.reserved : 0;
}

bool give_back() noexcept {
  Bytes released = 0;
  visit_raised_pools([&](KeptPool& pool) { released += pool.trim(); });
  return released != 0;
}

bool give_back_after_wait() noexcept {
  const KeptPool::Holding holding = holding_here();
  if (holding.reserved <= holding.used || !captures::wait_unless_any()) return false;
  // The wait itself gives back what is above the threshold.
  return give_back() || holding_here().reserved < holding.reserved;
}

// The pool outlasts its device's contexts, and what a reset does to its threshold is not
// documented.
void before_context_end(std::optional<int> device) noexcept {
  int ordinal = 0;
  for (KeptPool& pool : kept_pools()) {
    if (device.value_or(ordinal) == ordinal && pool.raised() != nullptr) {
      code_of(LogLevel::info, [&] { pool.trim(); });
      code_of(LogLevel::info, [&] { pool.lower(); });
    }
    ++ordinal;
  }
}

}  // namespace warmpool::preload::driver_pools
