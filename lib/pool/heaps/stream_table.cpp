#include "pool/heaps/stream_table.hpp"

#include <algorithm>
#include <cassert>

namespace warmpool {
namespace {

constexpr std::size_t kFewStreams = 32;

}  // namespace

std::shared_ptr<StreamHeap> StreamTable::add(StreamKind kind, StreamId id, const StreamRef& ref) {
  return all_.emplace_back(std::make_shared<StreamHeap>(parts_, kind, id, ref));
}

const std::shared_ptr<StreamHeap>& StreamTable::orphans() {
  if (!orphans_) orphans_ = add(StreamKind::orphans, StreamId::none, {});
  parts_.wait_would_help.store(true, std::memory_order_relaxed);
  return orphans_;
}

std::shared_ptr<StreamHeap> StreamTable::find_or_add(StreamId id, const StreamRef& ref) {
  if (id == StreamId::streamless) return add(StreamKind::streamless, id, {});
  std::weak_ptr<StreamHeap>& known = by_id_[id];
  if (auto stream = known.lock()) return stream;
  auto stream =
      add(ref.context == parts_.context.handle ? StreamKind::native : StreamKind::foreign, id, ref);
  known = stream;
  return stream;
}

std::shared_ptr<StreamHeap> StreamTable::stand_in_for(const StreamRef& ref) {
  parts_.wait_would_help.store(true, std::memory_order_relaxed);
  // Only a default stream can be recognised by its `StreamRef`, because any other stream's handle
  // may have been recycled. The search begins with the newest heap, because a context's handle may
  // have been recycled too.
  if (is_default(ref.handle)) {
    const auto found = std::find_if(all_.rbegin(), all_.rend(),
                                    [&](const auto& stream) { return stream->ref == ref; });
    if (found != all_.rend()) return *found;
  }
  return orphans_for(ref);
}

std::shared_ptr<StreamHeap> StreamTable::heap_in(StreamSlot slot) {
  const auto known = by_id_.find(slots.stream_of(slot));
  std::shared_ptr<StreamHeap> stream = known != by_id_.end() ? known->second.lock() : nullptr;
  return stream && stream->kind == StreamKind::native ? stream : orphans();
}

std::shared_ptr<StreamHeap> StreamTable::orphans_for(const StreamRef& ref) {
  return ref.context == parts_.context.handle ? orphans() : nullptr;
}

std::shared_ptr<StreamHeap> StreamTable::other_devices() {
  if (!other_devices_) other_devices_ = add(StreamKind::foreign, StreamId::none, {});
  return other_devices_;
}

std::shared_ptr<Lane> StreamTable::open_lane(StreamId id, const StreamRef& ref,
                                             const std::shared_ptr<ThreadCounters>& counters) {
  std::shared_ptr<StreamHeap> stream = find_or_add(id, ref);
  ++stream->lock()->lanes;
  return lanes_.emplace_back(std::make_shared<Lane>(parts_, std::move(stream),
                                                    counter_list_.hold(counters), slots.join(id)));
}

void StreamTable::close_lane(Lane& lane) {
  assert(lane.owner() == this_thread_serial() && lane.stream()->lock()->lanes > 0);
  lane.drain();
  slots.leave(lane.slot());
  --lane.stream()->lock()->lanes;
  counter_list_.drop(*lane.counters());
  std::erase_if(lanes_, [&](const auto& each) { return each.get() == &lane; });
}

void StreamTable::drain_caches(const StreamHeap* only) {
  std::vector<Lane*> lanes;
  for (const auto& lane : lanes_) {
    if (only == nullptr || lane->stream().get() == only) lanes.push_back(lane.get());
  }
  drain(lanes);
}

void StreamTable::drain(const std::vector<Lane*>& lanes) {
  std::vector<Lane*> others;
  for (Lane* lane : lanes) {
    if (lane->owner() == this_thread_serial()) {
      lane->drain();
    } else {
      others.push_back(lane);
    }
  }
  if (others.empty()) return;

  struct Reopen {
    const std::vector<Lane*>& lanes;
    ~Reopen() {
      for (Lane* lane : lanes) lane->cache_lock().reopen();
    }
  } const reopen{others};
  for (Lane* lane : others) lane->cache_lock().close();
  if (!AsymmetricLock::barrier()) return;
  for (Lane* lane : others) {
    lane->cache_lock().wait_for_owner();
    lane->drain();
  }
}

bool StreamTable::retire(StreamHeap& stream, ZoneHeaps& shared) {
  std::array<std::vector<Span>, kZones> unfinished;
  Bytes stranded = 0;
  bool unnamed = false;
  {
    const auto spans = stream.lock();
    spans->poll();
    for (const Zone zone : kAllZones) spans->surrender(zone, shared[zone], Reach::all);
    stranded = spans->zones.bytes();
    if (!spans->fences.empty()) return false;
    unnamed = spans->unnamed_bytes() != 0;
    spans->lease.end(0);
    for (const Zone zone : kAllZones) {
      for (const Span& span : spans->zones[zone].spans()) {
        unfinished[zone].push_back(spans->zones[zone].cut(span.extent.begin, span.extent));
      }
    }
  }
  if (stranded == 0) return true;
  const auto spans = orphans()->lock();
  for (const Zone zone : kAllZones) {
    for (const Span& span : unfinished[zone]) {
      unnamed ? spans->put_unnamed(span.extent) : spans->zones[zone].put(span.extent);
    }
  }
  parts_.budget.charge(stranded);
  orphans_charge_ += stranded;
  return true;
}

void StreamTable::sweep(ZoneHeaps& shared) {
  if (all_.size() < std::max(next_sweep_, kFewStreams)) return;
  // A stream that only the table holds can gain no other holder while the table is locked.
  for (std::size_t i = all_.size(); i-- > 0;) {
    if (all_[i].use_count() == 1 && retire(*all_[i], shared)) {
      all_.erase(all_.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
  std::erase_if(by_id_, [](const auto& entry) { return entry.second.expired(); });
  next_sweep_ = 2 * all_.size();
}

std::uint64_t StreamTable::share_out_budget() {
  usage();
  parts_.budget.set_room(std::max(parts_.budget.room(), parts_.room_for_leases()));
  std::vector<StreamHeap*> active;
  std::vector<Lane*> idle_caches;
  for (const auto& lane : lanes_) {
    StreamHeap& stream = *lane->stream();
    if (stream.kind != StreamKind::native) continue;
    if (lane->has_freed_lately()) {
      active.push_back(&stream);
    } else if (const auto locked = stream.lock(); lane->borrowed() != 0) {
      idle_caches.push_back(lane.get());
    }
  }
  drain(idle_caches);
  std::ranges::sort(active);
  active.erase(std::unique(active.begin(), active.end()), active.end());

  Bytes stranded = orphans_charge_;
  for (const auto& stream : all_) {
    if (stream->kind != StreamKind::native || std::ranges::binary_search(active, stream.get())) {
      continue;
    }
    const auto spans = stream->lock();
    spans->lease.suspend(spans->unfenced_bytes());
    stranded += spans->lease.granted();
  }
  parts_.budget.set_streams(active.size(), stranded);
  for (StreamHeap* stream : active) {
    const auto spans = stream->lock();
    spans->lease.cut_to_share(spans->unfenced_bytes());
  }
  return kFencesPerReview + 4 * (all_.size() + lanes_.size());
}

Usage StreamTable::usage() {
  Stats now;
  counter_list_.sample(now);
  // Each kind of memory keeps to its own bound, so a peak that counts another kind is no use.
  const Footprint& footprint = parts_.footprint;
  const bool is_own = footprint.peaks->reserved() <= footprint.peak();
  raise_peak(is_own ? now.peak_live_bytes : now.live_bytes);
  return {now.live_bytes, now.allocations, counter_list_.threads()};
}

void StreamTable::raise_peak(Bytes peak) {
  parts_.footprint.peaks->raise_live(peak);
  parts_.budget.set_peak_live(std::max(peak, parts_.budget.peak_live()));
}

void StreamTable::recall_leases(Bytes room) {
  parts_.budget.set_room(room);
  // The leases are cut even below what is unfenced, so that each stream's next free is fenced.
  const auto cut_all = [&] {
    for (const auto& stream : all_) stream->lock()->lease.cut_to_share(0);
  };
  // The leases are cut before the drain as well, or a busy thread would borrow against its old
  // lease at once.
  cut_all();
  drain_caches();
  share_out_budget();
  cut_all();
}

std::vector<std::shared_ptr<StreamHeap>> StreamTable::unfenced() {
  std::vector<std::shared_ptr<StreamHeap>> found;
  for (const auto& stream : all_) {
    if (stream->kind != StreamKind::native) continue;
    if (const auto spans = stream->lock(); spans->unfenced_bytes() != 0 || spans->fence_wanted) {
      found.push_back(stream);
    }
  }
  return found;
}

Bytes StreamTable::unnamed_bytes() {
  Bytes bytes = 0;
  for (const auto& stream : all_) bytes += stream->lock()->unnamed_bytes();
  return bytes;
}

std::optional<Bytes> StreamTable::put_off_bytes() {
  std::optional<Bytes> sum;
  for (const auto& stream : all_) {
    if (const auto bytes = stream->lock()->put_off_bytes()) sum = sum.value_or(0) + *bytes;
  }
  return sum;
}

std::optional<StreamPoint> StreamTable::close_epoch_of_other_devices() {
  if (!other_devices_) return std::nullopt;
  const auto spans = other_devices_->lock();
  if (!spans->is_busy()) return std::nullopt;
  return StreamPoint{other_devices_, spans->close_epoch()};
}

std::vector<StreamPoint> StreamTable::close_epochs() {
  parts_.wait_would_help.store(false, std::memory_order_relaxed);
  parts_.budget.release(std::exchange(orphans_charge_, 0));
  std::vector<StreamPoint> points;
  points.reserve(all_.size());
  for (const auto& stream : all_) {
    const auto spans = stream->lock();
    if (stream->kind != StreamKind::foreign && spans->is_busy()) {
      points.push_back({stream, spans->close_epoch()});
    }
  }
  return points;
}

FreeMemory StreamTable::free_memory() {
  FreeMemory free;
  const auto row_of = [&](const StreamHeap& stream) -> FreeMemory::OfStream& {
    return free.by_stream[slots.find(stream.id) == StreamSlot::others ? StreamId::none : stream.id];
  };
  for (const auto& stream : all_) {
    FreeMemory::OfStream& row = row_of(*stream);
    const auto spans = stream->lock();
    const Bytes waiting = spans->waiting_bytes();
    row.waiting += waiting;
    row.cached += spans->zones.bytes() - waiting;
    free.largest_span = std::max(free.largest_span, spans->zones.largest_span());
  }
  for (const auto& lane : lanes_) {
    FreeMemory::OfStream& row = row_of(*lane->stream());
    (lane->stream()->kind == StreamKind::streamless ? row.cached : row.waiting) +=
        lane->cached_bytes();
  }
  return free;
}

void StreamTable::sample(Stats& stats) {
  counter_list_.sample(stats);
  for (const auto& stream : all_) {
    const auto spans = stream->lock();
    stats.unfenced_bytes += spans->unfenced_bytes();
    stats.waiting_bytes += spans->waiting_bytes();
    stats.streams += stream->ref.context != nullptr ? 1U : 0U;
  }
  for (const auto& lane : lanes_) {
    const Bytes cached = lane->stream()->kind != StreamKind::streamless ? lane->cached_bytes() : 0;
    stats.unfenced_bytes += cached;
    stats.waiting_bytes += cached;
  }
}

}  // namespace warmpool
