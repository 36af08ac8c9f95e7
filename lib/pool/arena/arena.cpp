#include "pool/arena/arena.hpp"

#include "base/log.hpp"
#include "pool/backing/region_pages.hpp"

namespace warmpool {
namespace {

std::uint64_t next_serial() {
  static constinit std::atomic<std::uint64_t> issued = 0;  // Relaxed: it guards no data.
  return issued.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace

Arena::Arena(Device& device, const driver::Context& context, const KindTraits& kind,
             Settings settings)
    : serial_(next_serial()),
      parts_(context, kind, std::move(settings), device.account_of(kind.kind, context),
             device.quota_of(kind.kind, context)),
      finisher(tiers, device.attachments,
               device.embedding ? device.embedding->quick_wait : nullptr) {}

void Arena::open(const std::optional<std::string>& transport) {
  const driver::Scope scope(context().handle);
  finisher.context_wait().open();
  device_name_ = driver::device_name(context().device);
  static_cast<void>(parts_.footprint.device_free());  // The first reading of the capacity.
  if (kind().pausable) journal().make_pausable();
  BackingSite site{parts_, tiers.shared, transport};
  tiers.backing = kind().make_backing(site);
  backing_reason_ = std::move(site.reason);
  parts_.fit = backing().traits.fit;
  tiers.shared.lock()->set_fit(parts_.fit);
  tiers.hits.turn(backing().traits.keeps_blocks);
  tiers.review_budget();
  if (kind().home == Home::host && !kind().internal)
    tiers.inheritance.emplace(parts_.blocks, tiers.uses, tiers.graphs, backing());
}

void Arena::close(bool context_alive) noexcept {
  if (tiers.inheritance) tiers.inheritance->close();
  tiers.exports.close();
  try {
    const driver::Scope scope(context_alive ? context().handle : nullptr);
    // Unmapping needs an idle device, and does not wait for one.
    const bool idle = !context_alive || finisher.close();
    if (tiers.backing && idle) backing().close(context_alive);
    if (context_alive) parts_.events.destroy_all();
    if (!context_alive && journal().is_open()) {
      for (const Extent block : blocks().live_blocks()) journal().freed(block.begin);
    }
    parts_.footprint.ranges.clear();
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
  parts_.footprint.leave_quota();
  context().release();
}

void Arena::free_addresses() noexcept {
  if (tiers.backing) backing().free_addresses();
}

std::shared_ptr<Lane> Arena::open_lane(StreamId id, const StreamRef& ref,
                                       const std::shared_ptr<ThreadCounters>& counters) {
  const auto shared = tiers.shared.lock();
  shared->streams.sweep(shared->zones);
  return shared->streams.open_lane(id, ref, counters);
}

void Arena::close_lane(Lane& lane) { tiers.shared.lock()->streams.close_lane(lane); }

std::optional<ExportedBlock> Arena::export_block(Address address) {
  if (!tiers.uses.update(address, [](BlockUses& uses) { uses.exported = true; }))
    return std::nullopt;
  const driver::Scope scope(context().handle);
  return tiers.exports.add(backing().memory_behind({address, blocks().at(address).size()}));
}

Stats Arena::stats() {
  Stats stats = tiers.sample();
  if (const RegionPages* pages = backing().region_pages(); pages && pages->are_given_up()) {
    stats.paused_bytes = stats.live_bytes + tiers.graphs.bytes();
    stats.live_bytes = stats.live_blocks = 0;
    stats.reserved_bytes = footprint().reserved();
    balance(stats);
  }
  stats.failed_allocations = refusals.count();
  stats.driver_allocations = footprint().allocations();
  stats.driver_allocations_since_warm_up =
      left_of(stats.driver_allocations, reserver.allocations_at_warm_up());
  stats.driver_frees = footprint().frees();
  stats.page_moves = footprint().moves();
  stats.fences = parts_.events.recorded();
  stats.context_waits = finisher.context_wait().count();
  return stats;
}

}  // namespace warmpool
