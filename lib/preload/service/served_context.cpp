#include "preload/service/served_context.hpp"

#include "api/c/errors.hpp"
#include "api/default_pools.hpp"
#include "preload/mode.hpp"
#include "preload/quota/quotas.hpp"
#include "preload/service/contexts.hpp"

namespace warmpool::preload::service {
namespace {

using detail::KindPool;
using detail::LocalPool;

std::unique_ptr<Pool> make_pool(int device, CUcontext context) {
  Settings settings = process_settings();
  // The hooks have loaded the program's driver. If a linked copy comes first, WARMPOOL_DRIVER
  // counts.
  settings.driver.clear();
  return LocalPool::wrap(LocalPool::create(
      device, settings, Embedding{context, quick_wait, quota::of, quota::make_room_for}));
}

void add(std::optional<Figures>& sum, KindPool& kind) {
  Arena* arena = kind.arenas().latest();
  if (arena == nullptr) return;
  const Stats stats = arena->stats();
  if (!sum) sum.emplace();
  sum->driver_allocations += stats.driver_allocations;
  // The pinned kinds share their peaks.
  sum->peak_live_bytes = std::max<Bytes>(sum->peak_live_bytes, stats.peak_live_bytes);
  sum->peak_reserved_bytes = std::max<Bytes>(sum->peak_reserved_bytes, stats.peak_reserved_bytes);
}

}  // namespace

ServedContext::ServedContext(CUcontext handle, int device, bool is_primary)
    : handle_(handle),
      device_(device),
      own_pool_(is_primary ? nullptr : make_pool(device, handle)),
      pool_(LocalPool::of(is_primary ? default_pool(device) : *own_pool_)),
      own_streams_(pool_.device, pool_.device_memory().arenas()) {}

bool ServedContext::around_end(const std::function<bool()>& call) {
  pool_.pools.halt();
  const bool ended = call();
  if (is_primary()) {
    // Asked, since another thread may have given the context a new life already.
    code_of(LogLevel::info, [&] { notice_reset(); });
  } else if (ended) {
    for (KindPool& kind : pool_.pools) kind.arenas().close_ended_context();
    own_streams_.close();
  }
  pool_.pools.end_halt();
  return ended;
}

bool ServedContext::contains(Address address) const {
  return std::ranges::any_of(pool_.pools, [&](KindPool& kind) {
    const Arena* arena = kind.arenas().latest();
    return arena != nullptr && arena->contains(address);
  });
}

void ServedContext::notice_reset() {
  for (KindPool& kind : pool_.pools) kind.arenas().living();
}

void ServedContext::release_idle_memory() {
  const std::optional<std::chrono::milliseconds> age = process_settings().idle_release;
  const auto now = std::chrono::steady_clock::now();
  if (!age || now < next_idle_round_.load()) return;
  next_idle_round_ = now + *age / 4;
  for (KindPool& kind : pool_.pools) {
    // The background thread tends the other kinds.
    Arena* arena = kind.traits().release_waits ? kind.arenas().living() : nullptr;
    if (arena != nullptr) arena->trimmer.release_aged(*age, true, Patience::may_wait);
  }
}

CacheBound& ServedContext::cache_bound(const KindPool& kind) {
  return cache_bounds_.at(row_of(kind.traits()));
}

void ServedContext::zero(void* block, Bytes bytes) {
  CUstream stream = own_streams_.at(0).handle();
  const driver::Scope scope(handle_);
  driver::check(driver::api().memset_d8_async(number(address_of(block)), 0, bytes, stream),
                "zero a block");
  driver::check(driver::api().stream_synchronize(stream), "zero a block");
}

PoolFigures ServedContext::figures() const {
  PoolFigures figures;
  add(figures.device, pool_.device_memory());
  for (const KindRow row : {kPinnedRow, kWriteCombinedRow}) add(figures.pinned, pool_.pools[row]);
  add(figures.managed, pool_.pools[kManagedRow]);
  return figures;
}

}  // namespace warmpool::preload::service

std::unique_ptr<warmpool::Pool> warmpool::make_owned_default_pool(int device) {
  return preload::service::make_pool(device, nullptr);
}
