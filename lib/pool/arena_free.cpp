// The frees that a lane cannot finish alone.
#include <algorithm>

#include "base/log.hpp"
#include "pool/arena.hpp"

namespace warmpool {
namespace {

// The streams declared for a block, but for `except`.
std::vector<StreamRef> other_streams(const Seized& seized, const StreamRef& except) {
  std::vector<StreamRef> streams = seized.uses ? seized.uses->streams : std::vector<StreamRef>();
  std::erase(streams, except);
  return streams;
}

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

}  // namespace

// `free` makes every call that can fail before it parts with the block.
template <typename Free>
bool Arena::with_seized(Address address, const Lane& lane, Free free) {
  std::optional<Seized> seized = uses_.seize(address);
  if (!seized) return false;
  if (seized->uses && std::exchange(seized->uses->exported, false)) exports_.remove(address);
  if (seized->uses && seized->uses->on_huge_pages) expect_idle_huge_pages();
  const nvtx::Range range("free");
  const Stopwatch stopwatch;
  journal().freed(address, lane.stream_number());
  try {
    free(*seized);
    if (journal().is_open()) journal().last_free_took(stopwatch.nanoseconds());
  } catch (...) {
    journal().allocated(seized->block.extent(), Journal::kNoStream, 0,
                        seized->block.record.stamp().label());
    uses_.restore(std::move(*seized));
    throw;
  }
  return true;
}

bool Arena::deallocate(Lane& lane, Address address) {
  StreamHeap& stream = *lane.stream();
  bool needs_fence = false;
  const bool freed = with_seized(address, lane, [&](const Seized& seized) {
    Waits waits{holds_of(seized), {}};
    const std::vector<StreamRef> others = other_streams(seized, stream.ref);
    if (!others.empty() || !waits.holds.all().empty() || stream.kind == StreamKind::foreign) {
      for (const StreamRef& other : others) add_wait(waits, other);
      add_wait(waits, stream.ref);
      free_after(lane, seized, std::move(waits));
    } else if (backing_->free_in_order(address, stream.ref.handle)) {
      lane.counters()->freed(seized.block.record.size());
    } else if (fast_serial() == 0) {
      lane.counters()->freed(seized.block.record.size());
      stream.lock()->put(seized.block.extent());
      needs_fence = true;
    } else {
      needs_fence = lane.put(seized.block) == Lane::Freed::needs_fence;
    }
  });
  if (needs_fence) fence(stream);
  return freed;
}

bool Arena::deallocate_and_fence(Lane& lane, Address address) {
  if (!deallocate(lane, address)) return false;
  lane.flush();
  fence(*lane.stream());
  return true;
}

bool Arena::deallocate_behind_all(Lane& streamless_lane, Address address, bool may_fence) {
  const StreamRef all = StreamRef::all_of(context().handle);
  const std::shared_ptr<StreamHeap> orphans = shared_->lock()->streams.orphans_for(all);
  const bool freed = with_seized(address, streamless_lane, [&](const Seized& seized) {
    Waits waits{holds_of(seized), {}};
    for (const StreamRef& other : other_streams(seized, {})) add_wait(waits, other);
    waits.points.push_back(open_point_on(orphans));
    free_after(streamless_lane, seized, std::move(waits));
  });
  if (freed && may_fence) fence(*orphans, all);
  return freed;
}

bool Arena::disown(Lane& streamless_lane, Address address) {
  std::optional<Seized> seized = uses_.seize(address);
  if (!seized) return false;
  if (seized->uses || !backing_->disown(address)) {
    uses_.restore(std::move(*seized));
    return false;
  }
  journal().freed(address);
  streamless_lane.counters()->freed(seized->block.record.size());
  return true;
}

bool Arena::deallocate_after_wait(Lane& streamless_lane, Address address) {
  const bool freed = with_seized(address, streamless_lane, [&](const Seized& seized) {
    context_wait_.wait_for_current_sibling();
    if (is_pinned()) context_wait_.wait_for_other_devices();
    if (parts_.wait_would_help.load(std::memory_order_relaxed)) {
      wait_for_all_streams();
    } else {
      context_wait_.wait();
    }
    Waits waits{holds_of(seized), {}};
    for (const StreamRef& stream : other_streams(seized, {})) add_wait(waits, stream);
    std::erase_if(waits.points, [](const StreamPoint& point) {
      return point.stream && point.stream->kind != StreamKind::foreign;  // Waited for just now.
    });
    if (waits.points.empty() && waits.holds.all().empty()) {
      streamless_lane.put(seized.block);
    } else {
      free_after(streamless_lane, seized, std::move(waits));
    }
  });
  try {
    if (fast_serial() == 0) return_to_limit(Patience::may_wait);
    // Without pages, memory goes back only by a wait for the device, which a miss must not make.
    if (backing_->page_size() == 0) {
      const Bytes bound = bound_.load(std::memory_order_relaxed);
      release_finished(std::max(bound, parts_.warm()), Patience::may_wait);
    }
  } catch (...) {
    log::write_current_exception(LogLevel::info);  // The free itself has succeeded.
  }
  return freed;
}

bool Arena::deallocate_behind(Lane& streamless_lane, Address address, const StreamRef& stream) {
  return with_seized(address, streamless_lane, [&](const Seized& seized) {
    Waits waits{holds_of(seized), {}};
    for (const StreamRef& other : other_streams(seized, stream)) add_wait(waits, other);
    std::shared_ptr<StreamHeap> heap = shared_->lock()->streams.stand_in_for(stream);
    heap = or_other_context(std::move(heap), stream);
    if (heap && heap->kind != StreamKind::foreign && waits.points.empty() &&
        waits.holds.all().empty()) {
      streamless_lane.counters()->freed(seized.block.record.size());
      const auto spans = heap->lock();
      spans->put(seized.block.extent());
      if (spans->lanes == 0)
        stranded_.fetch_add(seized.block.record.size(), std::memory_order_relaxed);
    } else {
      waits.unfenced = true;
      waits.points.push_back(open_point_on(std::move(heap)));
      free_after(streamless_lane, seized, std::move(waits));
    }
  });
}

bool Arena::deallocate_in_capture(Lane& streamless_lane, Address address, const StreamRef& stream) {
  const std::optional<CapturePoint> point = graphs_.locate(stream.handle);
  return with_seized(address, streamless_lane, [&](const Seized& seized) {
    Waits waits{holds_of(seized), {}};
    if (auto after =
            point && seized.uses ? end_of_temporary(*seized.uses, *point, stream) : std::nullopt) {
      waits.holds.of(point->capture).last_use = {std::move(*after), stream.handle};
      graphs_.put_temporary(seized.block.extent(), *point->capture, std::move(waits.holds));
      streamless_lane.counters()->freed(seized.block.record.size());
      return;
    }
    if (point) waits.holds.of(point->capture);
    for (const StreamRef& other : other_streams(seized, stream)) add_wait(waits, other);
    // Work from before the capture may still be running, and the graph may never be launched
    // behind it. Not even a later fence on this stream would cover that work: the stream may be a
    // fork, which is ordered after the capture's origin only inside the graph.
    if (!point || !seized.uses || seized.uses->born_in != point->capture) {
      std::shared_ptr<StreamHeap> orphans = shared_->lock()->streams.orphans_for(stream);
      waits.points.push_back(open_point_on(or_other_context(std::move(orphans), stream)));
      waits.unfenced = true;
    }
    free_after(streamless_lane, seized, std::move(waits));
  });
}

// The nodes behind which a block can be used again, if it lived only inside this capture.
std::optional<Nodes> Arena::end_of_temporary(const BlockUses& uses, const CapturePoint& point,
                                             const StreamRef& stream) {
  if (uses.born_in != point.capture || !point.frontier || parts_.settings.check)
    return std::nullopt;
  Nodes after = *point.frontier;
  for (const StreamRef& other : uses.streams) {
    if (other == stream) continue;
    if (!other.is_reachable()) return std::nullopt;
    const driver::Scope scope(other.context);
    if (query_stream(other.handle).state != StreamStatus::State::capturing) return std::nullopt;
    const std::optional<CapturePoint> there = graphs_.locate(other.handle);
    if (!there || there->capture != point.capture || !there->frontier) return std::nullopt;
    if (graphs_.loose_nodes(*there) != uses.loose_nodes_at_birth) return std::nullopt;
    after.insert(after.end(), there->frontier->begin(), there->frontier->end());
  }
  if (graphs_.loose_nodes(point) != uses.loose_nodes_at_birth) return std::nullopt;
  return after;
}

bool Arena::record_use(Address address, const StreamRef& stream,
                       const std::shared_ptr<Capture>& capture) {
  return uses_.update(address, [&](BlockUses& uses) {
    if (std::find(uses.streams.begin(), uses.streams.end(), stream) == uses.streams.end()) {
      uses.streams.push_back(stream);
    }
    if (!capture) return;
    uses.holds.of(capture);
    // Another graph relies on its contents, so it is no temporary.
    if (uses.born_in != capture) uses.born_in = nullptr;
  });
}

// Covers what is queued on the stream now, and what its capture has recorded.
void Arena::add_wait(Waits& waits, const StreamRef& stream) {
  const driver::Scope scope(stream.context);
  const StreamStatus status = stream.is_reachable() ? query_stream(stream.handle)
                                                    : StreamStatus{StreamStatus::State::blocked};
  if (status.state == StreamStatus::State::capturing) {
    if (const auto point = graphs_.locate(stream.handle)) waits.holds.of(point->capture);
  }
  const bool usable = status.state == StreamStatus::State::usable;
  std::shared_ptr<StreamHeap> heap;
  {
    const auto shared = shared_->lock();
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
    fence(*heap);
  }
}

// Only a primary context can be waited for later: any other may be destroyed without notice.
std::shared_ptr<StreamHeap> Arena::or_other_context(std::shared_ptr<StreamHeap> heap,
                                                    const StreamRef& stream) {
  if (heap && heap->kind != StreamKind::foreign) return heap;
  if (driver::is_primary(stream.context) && driver::device_of(stream.context) != context().device) {
    return shared_->lock()->streams.other_devices();
  }
  context_wait_.wait_for_foreign(stream.context);
  return nullptr;
}

void Arena::free_after(Lane& lane, const Seized& seized, Waits waits) {
  const Extent block = seized.block.extent();
  std::erase_if(waits.points, [](const StreamPoint& point) { return !point.stream; });
  if (waits.points.empty() && waits.holds.all().empty()) {
    shared_->lock()->zones[zone_of(block.size)].insert(Span::finished(block));
    waits.unfenced = false;
  } else if (!waits.holds.all().empty()) {
    graphs_.keep(block, std::move(waits.holds), std::move(waits.points));
  } else {
    shared_->lock()->pending.add(block, std::move(waits.points));
  }
  if (waits.unfenced) stranded_.fetch_add(block.size, std::memory_order_relaxed);
  lane.counters()->freed(block.size);
}

void Arena::fence(StreamHeap& stream, const StreamRef& by) noexcept {
  try {
    stream.lock()->fence(by);
    share_out_budget_if_due();
  } catch (...) {
    log::write_current_exception(LogLevel::info);
  }
}

void Arena::share_out_budget_if_due() {
  const std::uint64_t fences = parts_.events.recorded();
  if (fences < next_share_out_.load(std::memory_order_relaxed)) return;
  const auto shared = shared_->lock();
  if (fences < next_share_out_.load(std::memory_order_relaxed)) return;
  next_share_out_.store(fences + shared->streams.share_out_budget(), std::memory_order_relaxed);
}

// A recall is costly, so it waits until the room has fallen to half of the budget.
void Arena::keep_leases_within_room() {
  const Bytes room = parts_.room_for_leases();
  if (room < parts_.budget.total() / 2) shared_->lock()->streams.recall_leases(room);
}

void Arena::fence_attached_streams() {
  const std::vector<std::shared_ptr<StreamHeap>> streams = shared_->lock()->streams.unfenced();
  for (const auto& stream : streams) {
    parts_.memory.attachments->while_attached(stream->id, [&] {
      StreamRef unasked = stream->ref;
      unasked.may_begin_capture = true;
      stream->lock()->fence(unasked);
    });
  }
}

void Arena::settle(StreamHeap& stream) {
  shared_->lock()->streams.drain_caches(&stream);
  fence(stream);
  const auto spans = stream.lock();
  spans->lease.end(spans->unfenced_bytes());
}

}  // namespace warmpool
