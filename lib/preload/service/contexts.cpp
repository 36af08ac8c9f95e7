#include "preload/service/contexts.hpp"

#include <map>

#include "api/c/errors.hpp"
#include "base/guarded.hpp"
#include "base/process/at_exit.hpp"
#include "preload/captures.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/service/block_table.hpp"
#include "preload/service/early_start.hpp"

namespace warmpool::preload::service {
namespace {

struct Contexts {
  std::map<CUcontext, Served> by_handle;  // Null for a created one that has no pool yet.
  PoolFigures of_ended;
};

// A leaf. Never destroyed, since static destructors call in.
Guarded<Contexts>& contexts() {
  static auto* const instance = new Guarded<Contexts>;
  return *instance;
}

constinit std::atomic<bool> may_synchronize = false;  // Set by `choose_wait`. It guards no data.
constinit WaitGate context_ends;
constinit std::mutex one_end_at_a_time;  // Comes before the gate.

// Loading needs the dynamic loader's lock, as making a context does and allocating does not.
void load_driver() noexcept {
  if (driver::loaded() == nullptr && !process::cuda_is_gone())
    code_of(LogLevel::info, [] { driver::load(process_settings().driver); });
}

Served find_ending(const ContextEnd& end) {
  const auto known = contexts().lock();
  for (const auto& [handle, each] : known->by_handle) {
    if (!each) continue;
    if (each->is_primary() ? end.context == nullptr && each->device() == end.device
                           : end.context == handle)
      return each;
  }
  return nullptr;
}

// cuCtxSynchronize delays captures in other contexts too. And it leaves out a peer's kernels, for
// which the driver's free may wait, as it takes the block from that peer.
void choose_wait(const Contexts& known) {
  const Served only = known.by_handle.size() == 1 ? known.by_handle.begin()->second : nullptr;
  may_synchronize = only && !only->has_peers;
}

// Contexts may not have had their peaks together, so the highest stands.
void merge(std::optional<Figures>& into, const std::optional<Figures>& more) {
  if (!more) return;
  if (!into) into.emplace();
  into->driver_allocations += more->driver_allocations;
  into->peak_live_bytes = std::max(into->peak_live_bytes, more->peak_live_bytes);
  into->peak_reserved_bytes = std::max(into->peak_reserved_bytes, more->peak_reserved_bytes);
}

void merge(PoolFigures& into, const PoolFigures& more) {
  merge(into.device, more.device);
  merge(into.pinned, more.pinned);
  merge(into.managed, more.managed);
}

}  // namespace

ContextsLast::ContextsLast() noexcept : pass_(context_ends, WaitGate::Insist{}) {}

std::optional<CUresult> quick_wait() noexcept {
  return may_synchronize ? captures::wait_unless_any() : std::nullopt;
}

Served served(CUcontext context) {
  if (context == nullptr || process::cuda_is_gone()) return nullptr;
  bool created = false;
  {
    const auto known = contexts().lock();
    const auto found = known->by_handle.find(context);
    created = found != known->by_handle.end();
    if (created && found->second) return found->second;
  }
  driver::load(process_settings().driver);
  const int device = driver::device_of(context);
  if (const ContextsLast lasting; !created && primary_context(device) != context) return nullptr;
  // One that loses a race has made no driver call.
  const Served made = std::make_shared<ServedContext>(context, device, !created);
  const auto known = contexts().lock();
  Served& entry = known->by_handle[context];
  if (!entry) entry = made;
  choose_wait(*known);
  return entry;
}

std::vector<Served> all_served() {
  std::vector<Served> all;
  const auto known = contexts().lock();
  for (const auto& [handle, each] : known->by_handle) {
    if (each) all.push_back(each);
  }
  return all;
}

std::vector<CUcontext> created_contexts() {
  std::vector<CUcontext> created;
  const auto known = contexts().lock();
  for (const auto& [handle, each] : known->by_handle) {
    if (!each || !each->is_primary()) created.push_back(handle);
  }
  return created;
}

void prepare() noexcept { AsymmetricLock::prepare(); }

void after_primary_retain() noexcept {
  hand_over_early_start();
  load_driver();
}

void after_context_create(CUcontext context) noexcept {
  hand_over_early_start();
  load_driver();
  if (process::forked()) return;
  const auto known = contexts().lock();
  known->by_handle.try_emplace(context);
  choose_wait(*known);
}

void around_context_end(const ContextEnd& end, const std::function<bool()>& call) noexcept {
  if (process::cuda_is_gone()) {
    call();
    return;
  }
  const std::lock_guard lock(one_end_at_a_time);
  const WaitGate::Closed closed(context_ends);
  const Served ending = find_ending(end);
  // Out of the table first: once it has ended, another thread's new context may get its handle.
  decltype(Contexts::by_handle)::node_type created;
  if (const auto known = contexts().lock();
      known->by_handle.contains(end.context) && known->by_handle[end.context] == ending) {
    created = known->by_handle.extract(end.context);
  }
  const PoolFigures before = ending ? ending->figures() : PoolFigures{};
  if (!(ending ? ending->around_end(call) : call())) {
    const auto known = contexts().lock();
    if (created) known->by_handle.insert(std::move(created));
    choose_wait(*known);
    return;
  }
  if (ending) block_table().forget_stale();
  const auto known = contexts().lock();
  merge(known->of_ended, before);
  choose_wait(*known);
}

void while_contexts_last(const std::function<void()>& call) noexcept {
  const ContextsLast lasting;
  call();
}

CUresult after_peer_access(CUcontext owner) noexcept {
  return static_cast<CUresult>(code_of([&] {
    const Served context = served(owner);
    if (!context) return;
    context->has_peers = true;
    choose_wait(*contexts().lock());
    Arenas& arenas = context->pool().device_memory().arenas();
    // The driver's grant covers whole blocks, but not mapped pages.
    if (process_settings().backing == Backing::mapped && arenas.open().backing().traits.is_mapped) {
      arenas.enable_peer_access(driver::device_of(current_context()));
    }
  }));
}

PoolFigures figures() noexcept {
  if (!may_hold_memory()) return {};
  const auto sum = std::make_shared<PoolFigures>();
  const auto add_up = [sum] {
    *sum = contexts().lock()->of_ended;
    for (const Served& context : all_served()) merge(*sum, context->figures());
  };
  return at_exit::make({add_up}) ? *sum : PoolFigures{};
}

}  // namespace warmpool::preload::service
