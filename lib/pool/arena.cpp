// An arena's life and figures.
#include "pool/arena.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/log.hpp"
#include "base/text.hpp"
#include "memory/choice.hpp"

namespace warmpool {
namespace {

std::uint64_t next_serial() {
  static constinit std::atomic<std::uint64_t> issued = 0;  // Relaxed: it guards no data.
  return issued.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace

Arena::Arena(const driver::Context& context, const Settings& settings, const Memory& memory)
    : serial_(next_serial()),
      fast_serial_(settings.check ? 0 : serial_),
      parts_(context, settings, memory),
      context_wait_(parts_.context, &parts_.footprint.times),
      uses_(parts_.blocks),
      exports_(parts_.context) {}

void Arena::open(const std::optional<std::string>& transport) {
  const driver::Scope scope(context().handle);
  context_wait_.open();
  device_name_ = driver::device_name(context().device);
  static_cast<void>(parts_.footprint.device_free());  // The first reading of the capacity.
  if (is_pinned()) {
    shared_ = std::make_unique<SharedHeap>(parts_);
    backing_ = make_slab_backing(parts_, *shared_);
    inheritance_.emplace(parts_.blocks, uses_, graphs_, *backing_);
  } else {
    const BackingChoice choice = choose_backing(parts_.settings, context(), transport);
    backing_reason_ = choice.reason;
    if (choice.backing == Backing::mapped) {
      shared_ = std::make_unique<SharedHeap>(parts_);
      backing_ = make_mapped_backing(parts_, *shared_, backing_reason_);
    }
    log::write(LogLevel::info, std::string("using the ") + (backing_ ? "mapped" : "whole") +
                                   " backing, because " + backing_reason_);
  }
  if (!backing_) {
    parts_.fit = Fit::whole;
    shared_ = std::make_unique<SharedHeap>(parts_);
    backing_ = make_whole_backing(parts_, *shared_);
  }
}

void Arena::close(bool context_alive) noexcept {
  if (inheritance_) inheritance_->close();
  exports_.close();
  try {
    const driver::Scope scope(context_alive ? context().handle : nullptr);
    // The spare block's free also waits for the device, which unmapping needs and does not do.
    const bool idle = !context_alive || (context_wait_.close() && others_are_idle());
    if (backing_ && idle) backing_->close(context_alive);
    if (context_alive) parts_.events.destroy_all();
    if (!context_alive && journal().is_open()) {
      for (const Extent block : blocks().live_blocks()) journal().freed(block.begin);
    }
    parts_.footprint.ranges.clear();
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
  context().release();
}

bool Arena::others_are_idle() noexcept {
  try {
    if (is_pinned() && parts_.footprint.reserved() != 0) context_wait_.wait_for_other_devices();
    return true;
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
    return false;
  }
}

void Arena::free_addresses() noexcept {
  if (backing_) backing_->free_addresses();
}

std::shared_ptr<Lane> Arena::open_lane(StreamId id, const StreamRef& ref,
                                       const std::shared_ptr<ThreadCounters>& counters) {
  const auto shared = shared_->lock();
  shared->streams.sweep(shared->zones);
  return shared->streams.open_lane(id, ref, counters);
}

void Arena::close_lane(Lane& lane) { shared_->lock()->streams.close_lane(lane); }

std::optional<ExportedBlock> Arena::export_block(Address address) {
  if (!uses_.update(address, [](BlockUses& uses) { uses.exported = true; })) return std::nullopt;
  const driver::Scope scope(context().handle);
  return exports_.add(backing_->memory_behind({address, blocks().at(address).size()}));
}

std::vector<Extent> Arena::live_blocks_as_requested() {
  std::vector<Extent> live;
  for (const Extent block : blocks().live_blocks()) {
    // Nothing lies behind a block that a reset has freed.
    const Extent exact = backing_->memory_behind(block).allocation.overlap(block);
    if (exact) live.push_back(exact);
  }
  return live;
}

void Arena::poll() noexcept {
  try {
    const std::vector<std::shared_ptr<StreamHeap>> streams = shared_->lock()->streams.all();
    for (const auto& stream : streams) stream->poll_unlocked(parts_.events);
    collect_from_graphs();
    const auto shared = shared_->lock();
    shared->pending.collect_known(shared->zones);
  } catch (...) {
    log::write_current_exception(LogLevel::debug);
  }
}

Stats Arena::stats() {
  Stats stats;
  if (!process::cuda_is_gone()) collect_from_graphs();
  {
    const auto shared = shared_->lock();
    shared->streams.sample(stats);
    stats.waiting_bytes += shared->pending.bytes();
  }
  graphs_.sample(stats);
  const Footprint& footprint = parts_.footprint;
  stats.reserved_bytes = footprint.reserved();
  stats.peak_reserved_bytes = footprint.peaks->reserved();
  balance(stats);
  stats.failed_allocations = failures_.load(std::memory_order_relaxed);
  stats.driver_allocations = footprint.allocations();
  stats.driver_allocations_since_warm_up =
      left_of(stats.driver_allocations, allocations_at_warm_up_.load(std::memory_order_relaxed));
  stats.driver_frees = footprint.frees();
  stats.page_moves = footprint.moves();
  stats.fences = parts_.events.recorded();
  stats.context_waits = context_wait_.count();
  return stats;
}

std::string Arena::explain_pointer(Address address) {
  const Address start = backing_->search_start(address);
  if (start == Address::null) return {};
  const Extent block = blocks().block_around(start);
  if (!block.contains(address) || block.begin == address) {
    return "no live block is there, so it was probably freed already";
  }
  return "it points " + to_text(address - block.begin) + " into the block at " +
         to_text(block.begin) + "\n  pass the pointer that allocate returned";
}

void Arena::verify() {
  std::vector<Extent> extents = blocks().live_blocks();
  const std::size_t live_blocks = extents.size();
  graphs_.list(extents);
  {
    const auto shared = shared_->lock();
    shared->streams.drain_caches();
    shared->zones.verify(extents);
    shared->pending.list(extents);
    for (const auto& stream : shared->streams.all()) stream->lock()->zones.verify(extents);
  }
  std::sort(extents.begin(), extents.end(), [](Extent a, Extent b) { return a.begin < b.begin; });
  Bytes total = 0;
  Address end = Address::null;
  for (const Extent extent : extents) {
    if (extent.begin < end) throw std::logic_error("two blocks or spans overlap");
    end = extent.end();
    total += extent.size;
  }
  // A whole block's allocation may be padded for alignment.
  const Bytes reserved = parts_.footprint.reserved();
  if (parts_.fit == Fit::split ? total != reserved : total > reserved) {
    throw std::logic_error("live and free bytes do not add up to the reserved bytes");
  }
  if (stats().live_blocks != live_blocks) throw std::logic_error("the live blocks are miscounted");
}

}  // namespace warmpool
