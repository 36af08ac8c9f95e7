#include "api/local_pool.hpp"

#include <array>

#include "api/owner/election.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"
#include "settings/table.hpp"

namespace warmpool::detail {
namespace {

// Destroyed pools that a block or an attachment still names. Only pushed to, and never read.
constinit std::atomic<LocalPool*> remnants = nullptr;

}  // namespace

LocalPool* LocalPool::create(std::optional<int> ordinal, const Settings& settings,
                             std::optional<Embedding> embedding) {
  settings::validate(settings);
  settings::apply_to_log(settings);
  if (ordinal && *ordinal < 0)
    fail(Code::invalid_device, formatted("there is no device {}", *ordinal));
  owner::pin_this_copy();
  return new LocalPool(ordinal ? ordinal : driver::peek_current_device(settings.driver), settings,
                       embedding);
}

bool LocalPool::close() noexcept {
  warmer.close();
  stager.close();
  inspector.close();
  return pools.destroy();
}

LocalPool* LocalPool::destroy(LocalPool* pool) noexcept {
  if (pool->close()) {
    pool->next_remnant_ = remnants.exchange(pool);
    return pool;
  }
  delete pool;
  static LocalPool* const destroyed = [] {
    alignas(LocalPool) static std::array<std::byte, sizeof(LocalPool)> storage;
    auto* empty = ::new (storage.data()) LocalPool(0, {}, std::nullopt);
    empty->close();
    return empty;
  }();
  return destroyed;
}

Stream LocalPool::attach_plainly(Stream stream) {
  return detail::attach(device, device_memory().arenas().open(), stream);
}

void LocalPool::detach(Stream stream) noexcept {
  if (!detail::detach(device, device_memory().arenas(), stream)) return;
  for (KindPool& pool : pools) pool.visit_arenas([&](Arenas& each) { retire(each, stream); });
}

}  // namespace warmpool::detail
