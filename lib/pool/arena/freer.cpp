#include "pool/arena/freer.hpp"

#include <algorithm>
#include <cassert>

#include "base/log.hpp"

namespace warmpool {
namespace {

// A block that lasts may be lent to any number of brief streams. Beyond this many, it waits for all
// streams instead of keeping the heap of each.
constexpr std::size_t kMostBorrowers = 32;

Holds holds_of(const Seized& seized) {
  Holds holds = seized.uses ? seized.uses->holds : Holds();
  holds.any_left();
  return holds;
}

StreamPoint open_point_on(std::shared_ptr<StreamHeap> stream) {
  if (!stream) return {};
  const auto spans = stream->lock();
  spans->fence_wanted = true;
  const Epoch epoch = spans->zones.open.epoch;
  return {std::move(stream), epoch};
}

StreamPoint unnamed_point_on(std::shared_ptr<StreamHeap> stream, const Seized& seized) {
  const Epoch epoch = stream->lock()->hold_up_unnamed(seized.block.record.size());
  return {std::move(stream), epoch};
}

}  // namespace

bool Freer::free(Lane& lane, Address address, const After& after) {
  const auto* on_stream = std::get_if<after::LanesStream>(&after);
  assert(on_stream != nullptr || lane.stream()->kind == StreamKind::streamless);
  std::optional<Seized> seized = tiers_.uses.seize(address);
  if (!seized) return false;
  if (seized->uses && std::exchange(seized->uses->exported, false)) tiers_.exports.remove(address);
  if (seized->uses && seized->uses->on_huge_pages) trimmer_.expect_idle_huge_pages();

  const nvtx::Range range("free");
  const Stopwatch stopwatch;
  Journal& journal = parts_.footprint.journal;
  journal.freed(address, lane.stream_number());
  tiers_.backing->note_free(address);
  StreamHeap* to_fence = nullptr;
  try {
    to_fence = std::visit([&](const auto& how) { return place(lane, *seized, how); }, after);
    if (journal.is_open()) journal.last_free_took(stopwatch.nanoseconds());
  } catch (...) {
    journal.allocated(seized->block.extent(), Journal::kNoStream, 0,
                      seized->block.record.stamp().label());
    tiers_.uses.restore(std::move(*seized));
    throw;
  }

  if (on_stream != nullptr && on_stream->fence_now) lane.flush();
  if (to_fence != nullptr) {
    finisher_.fence(
        *to_fence, on_stream != nullptr ? to_fence->ref : StreamRef::all_of(parts_.context.handle));
  }
  if (std::holds_alternative<after::Wait>(after)) release_after_wait();
  return true;
}

StreamHeap* Freer::place(Lane& lane, const Seized& seized, after::LanesStream how) {
  StreamHeap& stream = *lane.stream();
  bool needs_fence = how.fence_now;
  Waits waits = recorded_waits(seized, stream.ref);
  if (!waits.empty() || stream.kind == StreamKind::foreign) {
    if (stream.kind != StreamKind::streamless) add_wait(waits, stream.ref);
    put_behind(lane, seized, std::move(waits));
  } else if (tiers_.backing->free_in_order(seized.block.address, stream.ref.handle)) {
    lane.counters()->freed(seized.block.record.size());
  } else if (!tiers_.hits.is_on()) {
    lane.counters()->freed(seized.block.record.size());
    stream.lock()->put(seized.block.extent());
    needs_fence = true;
  } else {
    needs_fence |= lane.put(seized.block) == Lane::Freed::needs_fence;
  }
  return needs_fence ? &stream : nullptr;
}

StreamHeap* Freer::place(Lane& lane, const Seized& seized, after::Wait /*how*/) {
  finisher_.wait_for_all_users();
  Waits waits = recorded_waits(seized, {});
  std::erase_if(waits.points, [](const StreamPoint& point) {
    return point.stream && point.stream->kind != StreamKind::foreign;  // Waited for just now.
  });
  if (waits.empty()) {
    lane.put(seized.block);
  } else {
    put_behind(lane, seized, std::move(waits));
  }
  return nullptr;
}

StreamHeap* Freer::place(Lane& lane, const Seized& seized, const after::UnusableStream& how) {
  Waits waits = recorded_waits(seized, how.stream);
  std::shared_ptr<StreamHeap> heap = tiers_.shared.lock()->streams.stand_in_for(how.stream);
  heap = or_other_context(std::move(heap), how.stream);
  if (heap && heap->kind != StreamKind::foreign && waits.empty()) {
    lane.counters()->freed(seized.block.record.size());
    const auto spans = heap->lock();
    spans->put(seized.block.extent());
    if (spans->lanes == 0) finisher_.strand(seized.block.record.size());
  } else {
    waits.unfenced = true;
    waits.points.push_back(open_point_on(std::move(heap)));
    put_behind(lane, seized, std::move(waits));
  }
  return nullptr;
}

StreamHeap* Freer::place(Lane& lane, const Seized& seized, const after::UnnamedStream& how) {
  const Extent block = seized.block.extent();
  if (Waits waits = recorded_waits(seized, {}); waits.empty()) {
    lane.counters()->freed(block.size);
    how.heap->lock()->put_unnamed(block);
  } else {
    waits.points.push_back(unnamed_point_on(how.heap, seized));
    put_behind(lane, seized, std::move(waits));
  }
  if (how.heap->kind == StreamKind::orphans) finisher_.strand(block.size);
  return nullptr;
}

StreamHeap* Freer::place(Lane& lane, const Seized& seized, const after::CapturingStream& how) {
  const StreamRef& stream = how.stream;
  const std::optional<CapturePoint> point = tiers_.graphs.locate(stream.handle);
  if (auto end =
          point && seized.uses ? end_of_temporary(*seized.uses, *point, stream) : std::nullopt) {
    Holds holds = holds_of(seized);
    holds.of(point->capture).last_use = {std::move(*end), stream.handle};
    tiers_.graphs.put_temporary(seized.block.extent(), *point->capture, std::move(holds));
    lane.counters()->freed(seized.block.record.size());
    return nullptr;
  }
  Waits waits = recorded_waits(seized, stream);
  if (point) waits.holds.of(point->capture);
  // Work from before the capture may still be running, and the graph may never be launched behind
  // it. Not even a later fence on this stream would cover that work: the stream may be a fork,
  // which is ordered after the capture's origin only inside the graph.
  if (!point || !seized.uses || seized.uses->born_in != point->capture) {
    std::shared_ptr<StreamHeap> orphans = tiers_.shared.lock()->streams.orphans_for(stream);
    waits.points.push_back(open_point_on(or_other_context(std::move(orphans), stream)));
    waits.unfenced = true;
  }
  put_behind(lane, seized, std::move(waits));
  return nullptr;
}

StreamHeap* Freer::place(Lane& lane, const Seized& seized, after::Context how) {
  const std::shared_ptr<StreamHeap> orphans =
      tiers_.shared.lock()->streams.orphans_for(StreamRef::all_of(parts_.context.handle));
  Waits waits = recorded_waits(seized, {});
  waits.points.push_back(open_point_on(orphans));
  put_behind(lane, seized, std::move(waits));
  return how.may_fence ? orphans.get() : nullptr;  // The table keeps the orphans for good.
}

// The caller has just waited for the device, so a release that waits again costs it little.
void Freer::release_after_wait() noexcept {
  try {
    if (!tiers_.hits.is_on()) trimmer_.return_to_limit(Patience::may_wait);
    // Without pages, memory goes back only by a wait for the device, which a miss must not make.
    if (!tiers_.backing->traits.is_mapped) {
      trimmer_.release_finished(std::max(allocator_.bound(), parts_.warm()), Patience::may_wait);
    }
  } catch (...) {
    log::write_current_exception(LogLevel::info);  // The free itself has succeeded.
  }
}

bool Freer::disown(Lane& streamless_lane, Address address) {
  std::optional<Seized> seized = tiers_.uses.seize(address);
  if (!seized) return false;
  if (seized->uses || !tiers_.backing->disown(address)) {
    tiers_.uses.restore(std::move(*seized));
    return false;
  }
  parts_.footprint.journal.freed(address);
  streamless_lane.counters()->freed(seized->block.record.size());
  return true;
}

void Freer::forget(Address address) {
  if (tiers_.uses.seize(address)) parts_.footprint.journal.freed(address);
}

Freer::Waits Freer::recorded_waits(const Seized& seized, const StreamRef& except) {
  Waits waits{holds_of(seized), {}};
  if (!seized.uses) return waits;
  for (const StreamRef& stream : seized.uses->streams) {
    if (stream != except) add_wait(waits, stream);
  }
  for (const std::shared_ptr<StreamHeap>& borrower : seized.uses->borrowers) {
    waits.points.push_back(unnamed_point_on(borrower, seized));
  }
  return waits;
}

// The nodes behind which a block can be used again, if it lived only inside this capture.
std::optional<Nodes> Freer::end_of_temporary(const BlockUses& uses, const CapturePoint& point,
                                             const StreamRef& stream) {
  if (uses.born_in != point.capture || !point.frontier || !tiers_.backing->traits.keeps_blocks)
    return std::nullopt;
  if (!uses.borrowers.empty()) return std::nullopt;
  Nodes after = *point.frontier;
  for (const StreamRef& other : uses.streams) {
    if (other == stream) continue;
    if (!other.is_reachable()) return std::nullopt;
    const driver::Scope scope(other.context);
    if (query_stream(other.handle).state != StreamStatus::State::capturing) return std::nullopt;
    const std::optional<CapturePoint> there = tiers_.graphs.locate(other.handle);
    if (!there || there->capture != point.capture || !there->frontier) return std::nullopt;
    if (tiers_.graphs.loose_nodes(*there) != uses.loose_nodes_at_birth) return std::nullopt;
    after.insert(after.end(), there->frontier->begin(), there->frontier->end());
  }
  if (tiers_.graphs.loose_nodes(point) != uses.loose_nodes_at_birth) return std::nullopt;
  return after;
}

bool Freer::record_use(Address address, const StreamRef& stream,
                       const std::shared_ptr<Capture>& capture) {
  return tiers_.uses.update(address, [&](BlockUses& uses) {
    if (std::find(uses.streams.begin(), uses.streams.end(), stream) == uses.streams.end()) {
      uses.streams.push_back(stream);
    }
    if (!capture) return;
    uses.holds.of(capture);
    // Another graph relies on its contents, so it is no temporary.
    if (uses.born_in != capture) uses.born_in = nullptr;
  });
}

bool Freer::lend(Address address, const StreamRef& stream) {
  const StreamStatus status = query_stream(stream.handle);
  const std::optional<CapturePoint> point = status.state == StreamStatus::State::capturing
                                                ? tiers_.graphs.locate(stream.handle)
                                                : std::nullopt;
  std::shared_ptr<StreamHeap> heap;
  if (status.state == StreamStatus::State::usable && stream.context == parts_.context.handle) {
    {
      const auto shared = tiers_.shared.lock();
      shared->streams.sweep(shared->zones);
      heap = shared->streams.find_or_add(status.id, stream);
    }
    // This is the chance to fence the blocks that the stream has borrowed before.
    if (heap->lock()->fence_wanted) finisher_.fence(*heap);
  } else {
    heap = any_stream().heap;
  }
  // The block's own stream needs no loan, which would keep that stream from reusing it at once.
  if (!point && heap->kind == StreamKind::native && heap == own_stream_of(address).heap)
    return true;
  bool is_crowded = false;
  const auto add_borrower = [&](BlockUses& uses) {
    auto& borrowers = uses.borrowers;
    const bool waits_for_all = !borrowers.empty() && borrowers.front()->kind == StreamKind::orphans;
    if (heap->kind == StreamKind::orphans) {
      borrowers = {heap};
    } else if (!waits_for_all && std::ranges::find(borrowers, heap) == borrowers.end()) {
      borrowers.push_back(heap);
    }
    is_crowded = borrowers.size() > kMostBorrowers;
    if (point) uses.holds.of(point->capture);
  };
  if (!tiers_.uses.update(address, add_borrower)) return false;
  if (!is_crowded) return true;
  heap = any_stream().heap;
  return tiers_.uses.update(address, add_borrower);
}

after::UnnamedStream Freer::own_stream_of(Address address) {
  const StreamSlot slot = parts_.blocks.at(address).stamp().stream();
  return {tiers_.shared.lock()->streams.heap_in(slot)};
}

after::UnnamedStream Freer::any_stream() {
  return {tiers_.shared.lock()->streams.orphans_for(StreamRef::all_of(parts_.context.handle))};
}

// Covers what is queued on the stream now, and what its capture has recorded.
void Freer::add_wait(Waits& waits, const StreamRef& stream) {
  const driver::Scope scope(stream.context);
  const StreamStatus status = stream.is_reachable() ? query_stream(stream.handle)
                                                    : StreamStatus{StreamStatus::State::blocked};
  if (status.state == StreamStatus::State::capturing) {
    if (const auto point = tiers_.graphs.locate(stream.handle)) waits.holds.of(point->capture);
  }
  const bool usable = status.state == StreamStatus::State::usable;
  std::shared_ptr<StreamHeap> heap;
  {
    const auto shared = tiers_.shared.lock();
    shared->streams.sweep(shared->zones);
    heap = usable ? shared->streams.find_or_add(status.id, stream)
                  : shared->streams.stand_in_for(stream);
  }
  if (!usable) heap = or_other_context(std::move(heap), stream);
  waits.points.push_back(open_point_on(heap));
  if (!usable) {
    waits.unfenced |= heap && heap->lock()->lanes == 0;
    return;
  }
  if (heap->kind == StreamKind::foreign) {
    // No wait of ours could make up for this fence, so it is not put off, and its failure fails
    // the free. A wait under way is sat out here, with no lock held.
    const WaitGate::Pass pass(parts_.events.gate(), WaitGate::Insist{});
    heap->lock()->fence(heap->ref);
  } else {
    finisher_.fence(*heap);
  }
}

// Only a primary context can be waited for later: any other may be destroyed without notice.
std::shared_ptr<StreamHeap> Freer::or_other_context(std::shared_ptr<StreamHeap> heap,
                                                    const StreamRef& stream) {
  if (heap && heap->kind != StreamKind::foreign) return heap;
  if (driver::is_primary(stream.context) &&
      driver::device_of(stream.context) != parts_.context.device) {
    return tiers_.shared.lock()->streams.other_devices();
  }
  finisher_.context_wait().wait_for_foreign(stream.context);
  return nullptr;
}

void Freer::put_behind(Lane& lane, const Seized& seized, Waits waits) {
  const Extent block = seized.block.extent();
  std::erase_if(waits.points, [](const StreamPoint& point) { return !point.stream; });
  if (waits.empty()) {
    tiers_.shared.lock()->put_finished(block);
    waits.unfenced = false;
  } else if (!waits.holds.all().empty()) {
    tiers_.graphs.keep(block, std::move(waits.holds), std::move(waits.points));
  } else {
    tiers_.shared.lock()->pending.add(block, std::move(waits.points));
  }
  if (waits.unfenced) finisher_.strand(block.size);
  lane.counters()->freed(block.size);
}

}  // namespace warmpool
