#include "api/local_pool.hpp"

#include <array>

#include "api/owner/election.hpp"
#include "base/failure.hpp"
#include "settings/table.hpp"

namespace warmpool::detail {
namespace {

// Destroyed pools that a block or an attachment still names. Only pushed to, and never read.
constinit std::atomic<LocalPool*> remnants = nullptr;

}  // namespace

LocalPool::LocalPool(std::optional<int> device, const Settings& settings)
    : memory(device, settings),
      pinned(memory, settings),
      stager(memory, pinned, settings.copy_threads),
      warmer(memory, pinned, stager, settings),
      inspector(memory, pinned, warmer, settings),
      made_with(settings) {}

LocalPool* LocalPool::create(std::optional<int> device, const Settings& settings) {
  settings::validate(settings);
  settings::apply_to_log(settings);
  if (device && *device < 0)
    fail(Code::invalid_device, "there is no device " + std::to_string(*device));
  owner::pin_this_copy();
  return new LocalPool(device ? device : driver::peek_current_device(settings.driver), settings);
}

bool LocalPool::close() noexcept {
  warmer.close();
  stager.close();
  inspector.close();
  bool named = false;
  for (KindPool* kind : pinned.kinds()) named |= kind->arenas().destroy();
  return memory.arenas().destroy() || named;
}

LocalPool* LocalPool::destroy(LocalPool* pool) noexcept {
  if (pool->close()) {
    pool->next_remnant_ = remnants.exchange(pool);
    return pool;
  }
  delete pool;
  static LocalPool* const destroyed = [] {
    alignas(LocalPool) static std::array<std::byte, sizeof(LocalPool)> storage;
    auto* empty = ::new (storage.data()) LocalPool(0, {});
    empty->close();
    return empty;
  }();
  return destroyed;
}

void LocalPool::detach(Stream stream) noexcept {
  if (!memory.detach(stream)) return;
  memory.settle(stream);
  for (KindPool* kind : pinned.kinds()) kind->settle(stream);
}

}  // namespace warmpool::detail
