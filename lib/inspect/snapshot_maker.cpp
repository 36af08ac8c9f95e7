#include "inspect/snapshot_maker.hpp"

#include "base/log.hpp"
#include "driver/nvml.hpp"
#include "inspect/identity.hpp"
#include "inspect/inspector.hpp"
#include "inspect/tables.hpp"
#include "memory/host.hpp"
#include "pool/arena/census_taker.hpp"

namespace warmpool::inspect {
namespace {

constexpr std::chrono::seconds kFreeBytesLast{2};
constexpr std::size_t kMostStacksPublished = 100;

// This check changes nothing: closing the arena is left to the program's own next call.
bool has_ended(const driver::Context& context) {
  return (context.retained && !driver::is_in_use(context.device)) || context.was_reset();
}

Bytes free_bytes_without_cuda(const Arena& arena) {
  const Home home = arena.kind().home;
  const Bytes on_host = home != Home::device ? host::available_bytes() : 0;
  if (home == Home::host) return on_host;
  const std::optional<Bytes> on_device =
      driver::loaded()->simulated ? std::nullopt : driver::nvml::free_bytes(arena.context().uuid);
  return on_device ? *on_device + on_host : arena.footprint().last_device_free();
}

void add_driver_calls(std::vector<DriverCallRow>& rows, const DriverTimes& times) {
  rows.resize(DriverTimes::kNames.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i].name = DriverTimes::kNames[i];
    rows[i].calls += times[i].calls;
    rows[i].nanoseconds += times[i].nanoseconds;
  }
}

std::int64_t unix_milliseconds(std::chrono::system_clock::time_point time) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

void add_failures(PoolSnapshot& pool, Refusals::Failures failures) {
  if (!failures.last) return;
  const std::int64_t first = unix_milliseconds(failures.first_at);
  const std::int64_t last = unix_milliseconds(failures.last_at);
  pool.first_failure_unix_milliseconds =
      std::min(first, pool.first_failure_unix_milliseconds.value_or(first));
  if (last < pool.last_failure_unix_milliseconds.value_or(last)) return;
  pool.last_failure_unix_milliseconds = last;
  pool.last_failure = std::move(failures.last);
}

}  // namespace

// The figures of one kind of memory, summed because pinned memory has two arenas.
struct SnapshotMaker::Sum {
  std::optional<PoolSnapshot> pool;
  Tables tables;
};

PoolSnapshot describe_memory(const Arena& arena) {
  PoolSnapshot pool;
  pool.kind = arena.kind().kind;
  pool.device = arena.context().device;
  pool.device_name = arena.device_name();
  pool.device_uuid = driver::uuid_text(arena.context().uuid);
  pool.device_bus_id = driver::bus_id_text(arena.context());
  pool.backing = arena.backing().traits.name;
  pool.total_bytes = total_bytes(arena.kind().home, arena.context());
  return pool;
}

SnapshotMaker::SnapshotMaker(For purpose) : purpose_(purpose), process_(identify_process()) {}

Snapshot SnapshotMaker::make(const char* reason, bool may_ask_driver) {
  Snapshot snapshot = process_;
  snapshot.reason = reason;
  snapshot.unix_milliseconds = unix_milliseconds(std::chrono::system_clock::now());
  known_before_ = std::exchange(known_, {});
  LabelList labels;
  Inspector::visit_all([&](Inspector& each) {
    snapshot.preloaded |= each.device.embedding.has_value();
    if (purpose_ == For::publishing && !each.settings.publish) return;
    std::array<Sum, kMemoryKinds.size()> sums;
    for (detail::KindPool& kind : each.pools) {
      Sum& sum = sums.at(static_cast<std::size_t>(kind.traits().kind));
      kind.visit_arenas([&](Arenas& arenas) { add(sum, each.device, arenas, may_ask_driver); });
    }
    for (auto& [pool, tables] : sums) {
      if (!pool) continue;
      pool->pool = each.number();
      std::erase_if(pool->driver_calls, [](const DriverCallRow& row) { return row.calls == 0; });
      if (purpose_ == For::publishing) tables.keep_largest_stacks(kMostStacksPublished);
      tables.write(*pool, labels);
      snapshot.pools.push_back(std::move(*pool));
    }
  });
  snapshot.labels = labels.describe();
  return snapshot;
}

void SnapshotMaker::watch_holders() {
  const auto watch = [this](Arenas& arenas) {
    const std::shared_ptr<Arena> arena = arenas.last_opened();
    if (!arena || arenas.latest() != arena.get()) return;
    arena->refusals.watch.note(take_census(arena->tiers, false), age_.nanoseconds(), false);
  };
  Inspector::visit_all([&](Inspector& each) {
    if (!each.settings.publish) return;
    for (detail::KindPool& kind : each.pools) kind.visit_arenas(watch);
  });
}

void SnapshotMaker::ask_driver(Arena& arena, Known& known) {
  arena.finisher.poll();
  const auto now = std::chrono::steady_clock::now();
  const Bytes reserved = arena.footprint().reserved();
  if (std::exchange(known.reserved, reserved) == reserved && known.free_bytes &&
      now - known.free_bytes_at < kFreeBytesLast) {
    return;
  }
  known.free_bytes_at = now;
  known.free_bytes.reset();
  known.free_bytes = arena.footprint().device_free();
}

void SnapshotMaker::add(Sum& sum, Device& device, Arenas& arenas, bool may_ask_driver) {
  const std::shared_ptr<Arena> arena = arenas.last_opened();
  if (!arena) return;
  Known& known = known_[arena->serial()] = std::move(known_before_[arena->serial()]);
  if (!may_ask_driver) known.free_bytes.reset();
  bool closed = false;
  bool ended = false;
  try {
    const Halts::Unhalted unhalted(device.halts);
    closed = arenas.latest() != arena.get();
    if (may_ask_driver && !closed && !process::cuda_is_gone()) {
      // CUDA forbids a call during another thread's reset, and the program knows nothing of the
      // publishing thread. Only an embedded pool is halted around every reset.
      const bool may_call_cuda = purpose_ != For::publishing || device.embedding.has_value();
      if (!may_call_cuda) {
        known.free_bytes = free_bytes_without_cuda(*arena);
      } else if (unhalted) {
        ended = has_ended(arena->context());
        if (!ended) ask_driver(*arena, known);
      }
    }
  } catch (const std::exception& error) {
    log::write(LogLevel::debug, error.what());  // The pool's own figures still hold.
  }

  if (!sum.pool) sum.pool = describe_memory(*arena);
  PoolSnapshot& pool = *sum.pool;
  Stats stats = arena->stats();
  if (closed || ended) {
    // A reset has freed every block. Only mapped pages outlast it, until the pool notices.
    stats.live_bytes = stats.live_blocks = stats.waiting_bytes = stats.graph_bytes = 0;
    stats.paused_bytes = 0;
    if (closed || !arena->backing().traits.is_mapped) stats.reserved_bytes = 0;
  } else {
    const std::uint64_t calls = stats.allocations + stats.deallocations;
    if (std::exchange(known.calls, calls) != calls || !known.census ||
        known.census->all.bytes != stats.live_bytes) {
      known.census = take_census(arena->tiers, purpose_ == For::a_file);
    }
    stats.live_bytes = known.census->all.bytes;
    stats.live_blocks = known.census->all.blocks;
    stats.peak_live_bytes = std::max(stats.peak_live_bytes, stats.live_bytes);
    const FreeMemory free = count_free_memory(arena->tiers);
    sum.tables.add(*known.census, free);
    if (purpose_ == For::a_file) sum.tables.add_reserved(arena->footprint().ranges.list());
    pool.largest_free_bytes = std::max(pool.largest_free_bytes, free.largest_span);
    pool.free_bytes = known.free_bytes;
    if (purpose_ == For::publishing) arena->refusals.watch.note(*known.census, age_.nanoseconds());
    add_holders(pool.growing, arena->refusals.watch.growing());
  }
  pool.limit_set_by_call = arena->refusals.is_limit_set_by_call();
  add_failures(pool, arena->refusals.failures());
  balance(stats);
  add_kind(pool.stats, stats);
  const Bytes limit = arena->footprint().limit_as_set();
  if (limit != Footprint::kNoLimit) pool.limit_bytes = limit;
  if (arena->kind().home == Home::device) pool.headroom_bytes = arena->footprint().headroom();
  add_driver_calls(pool.driver_calls, arena->footprint().times);
  arena->tiers.shared.lock()->streams.add_latencies(pool.slow_paths);
}

}  // namespace warmpool::inspect
