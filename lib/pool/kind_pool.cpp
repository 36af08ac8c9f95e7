#include "pool/kind_pool.hpp"

#include <bit>
#include <cassert>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "pool/arena/census_taker.hpp"
#include "pool/region/region_parts.hpp"
#include "record/sampled_stack.hpp"

namespace warmpool::detail {
namespace {

// A default stream's handle needs a context to mean anything. With none current it is the pool's.
CUcontext context_to_push(const Arena& arena, CUstream handle) {
  return is_default(handle) && driver::current_context() == nullptr ? arena.context().handle
                                                                    : nullptr;
}

CapturePoint require_capture(Arena& arena, CUstream handle) {
  std::optional<CapturePoint> point = arena.tiers.graphs.locate(handle);
  if (!point) {
    fail(Code::capture_invalidated,
         "the stream's capture has been invalidated by an earlier error\n  end the capture first");
  }
  return std::move(*point);
}

}  // namespace

std::shared_ptr<Lane> KindPool::streamless_lane(Arena& arena) {
  return ThreadLanes::obtain(arena, StreamId::streamless, nullptr);
}

void* KindPool::allocate_aligned(Bytes bytes, Alignment alignment, std::optional<Stream> stream) {
  if (!std::has_single_bit(alignment.bytes) || alignment.bytes > kLargestAlignment) {
    fail(Code::invalid_value,
         formatted("cannot align to {} bytes: an alignment is a power of two, up to 1 GiB",
                   alignment.bytes));
  }
  if (alignment.bytes > kUnit)
    return allocate_out_of_line(bytes, alignment.bytes, stream, Effort::full);
  return stream ? allocate(bytes, *stream) : allocate(bytes);
}

void* KindPool::allocate_as(Bytes bytes, const Request& request) {
  assert(request.size >= bytes);
  const SampledStack stack(device_.settings.stacks, bytes);
  return allocate_slowly(bytes, request.alignment, std::nullopt, Effort::full, &request);
}

void* KindPool::allocate_slowly(Bytes bytes, Bytes alignment, std::optional<Stream> stream,
                                Effort effort, const Request* chosen) {
  if (bytes == 0) return nullptr;
  if (effort == Effort::no_growth && arenas_.living() == nullptr) return nullptr;
  NamedRegion* const region =
      regions != nullptr && effort != Effort::rehearsal ? NamedRegion::current() : nullptr;
  const nvtx::Range range("allocate");
  const Stopwatch stopwatch;
  if (effort == Effort::full && before_growth) before_growth();
  bool has_made_room = false;
  for (ShortageCallback::Retries retries;;) {
    Arena& own = arenas_.open();
    std::optional<NamedRegion::Visit> visit;
    if (region != nullptr) {
      visit.emplace(*region).require_running("allocate in");
      if (effort == Effort::no_growth && !regions->is_open(*region)) return nullptr;
    }
    Arena& arena = region != nullptr ? regions->open(*region, own) : own;
    const bool possible = bytes <= kLargestBlock;
    const Attempt attempt =
        possible ? allocate_once(
                       arena,
                       chosen != nullptr ? *chosen : arena.backing().request_for(bytes, alignment),
                       stream, effort)
                 : Attempt{Address::null, streamless_lane(arena)};
    const auto note_end = [&] {
      const std::uint64_t took = stopwatch.nanoseconds();
      attempt.lane->counters()->took(took);
      arena.journal().allocated({attempt.block, bytes}, attempt.lane->stream_number(), took);
    };
    if (attempt.block != Address::null) {
      note_end();
      return pointer_to(attempt.block);
    }
    if (effort == Effort::rehearsal || effort == Effort::no_growth) return nullptr;
    visit.reset();  // The callback may pause the region.
    if (possible && !std::exchange(has_made_room, true) && make_room(arena, bytes)) continue;
    if (possible && shortages_.ask(arena, bytes, retries)) continue;
    note_end();
    refuse(arena, bytes);
  }
}

void KindPool::refuse(Bytes bytes) {
  Arena& arena = arenas_.open();
  arena.journal().allocated({Address::null, bytes}, Journal::kNoStream);
  refuse(arena, bytes);
}

void KindPool::refuse(Arena& arena, Bytes bytes) {
  if (arena.journal().is_open()) recorder::flush();  // The error may end the process.
  std::string error = arena.refusals.explain(bytes);
  if (regions != nullptr && bytes <= kLargestBlock) error += regions->describe_others(arena);
  fail(Code::out_of_memory,
       bytes <= kLargestBlock ? error + device_.observer().ran_out(error) : error);
}

void* KindPool::borrow(Bytes bytes, Effort effort) {
  Arena& arena = arenas_.open();
  const Address block =
      allocate_once(arena, arena.backing().request_for(bytes, kUnit), std::nullopt, effort).block;
  if (block != Address::null) arena.journal().allocated({block, bytes}, Journal::kNoStream);
  return pointer_to(block);
}

KindPool::Attempt KindPool::allocate_once(Arena& arena, const Request& request,
                                          std::optional<Stream> stream, Effort effort) {
  const auto on = [&](std::shared_ptr<Lane> lane) {
    return Attempt{arena.allocator.allocate(*lane, request, effort), std::move(lane)};
  };
  if (!stream) {
    std::shared_ptr<Lane> lane = streamless_lane(arena);
    if (traits_.reuse_needs_finished) ThreadLanes::recycle(arena, request.zone(), *lane);
    return on(std::move(lane));
  }
  assert(!traits_.reuse_needs_finished || effort == Effort::rehearsal);
  refuse_if_ended(device_, arena, *stream);
  CUstream handle = stream->handle();
  const driver::Scope scope(context_to_push(arena, handle));
  const StreamStatus status = query_stream(handle);
  switch (status.state) {
    case StreamStatus::State::usable: {
      std::shared_ptr<Lane> lane = ThreadLanes::obtain(arena, status.id, handle);
      // Work on another context's stream is not covered by the wait in `deallocate(block)`.
      const bool foreign = lane->stream()->kind == StreamKind::foreign;
      return on(foreign ? streamless_lane(arena) : std::move(lane));
    }
    case StreamStatus::State::capturing:
      return {arena.allocator.allocate_in_capture(*streamless_lane(arena), request, effort,
                                                  require_capture(arena, handle)),
              streamless_lane(arena)};
    default:  // A blocked stream cannot be identified, but a finished block suits any stream.
      return on(streamless_lane(arena));
  }
}

void KindPool::deallocate_slowly(Address address, Stream stream, bool fence_now) {
  Arena* arena = arena_of(address, "free");
  if (arena == nullptr) return forget_at_exit(address);
  refuse_if_ended(device_, *arena, stream);
  CUstream handle = stream.handle();
  const driver::Scope scope(context_to_push(*arena, handle));
  const StreamStatus status = query_stream(handle);
  const bool usable = status.state == StreamStatus::State::usable;
  After after = after::LanesStream{fence_now};
  if (!usable) {
    const StreamRef ref = StreamRef::of(handle, arena->context().handle);
    after = status.state == StreamStatus::State::capturing ? After(after::CapturingStream{ref})
                                                           : After(after::UnusableStream{ref});
  }
  const std::shared_ptr<Lane> lane =
      usable ? ThreadLanes::obtain(*arena, status.id, handle) : streamless_lane(*arena);
  free_in(*arena, *lane, address, after);
}

void KindPool::free_in(Arena& arena, Lane& lane, Address address, const After& after) {
  if (!arena.freer.free(lane, address, after)) refuse_pointer(address, "free");
  if (arena.kind().pausable) regions->note_free(arena);
}

void KindPool::deallocate_streamless(void* block, const After& after) {
  const Address address = address_of(block);
  Arena* arena = arena_of(address, "free");
  if (arena == nullptr) return forget_at_exit(address);
  free_in(*arena, *streamless_lane(*arena), address, after);
}

void KindPool::deallocate(void* block) { deallocate_streamless(block, after::Wait{}); }

void KindPool::deallocate_behind_all(void* block) {
  Arena* arena = arena_of(address_of(block), "free");
  if (arena == nullptr) return forget_at_exit(address_of(block));
  deallocate_streamless(block, arena->freer.any_stream());
}

void KindPool::deallocate_on_own_stream(void* block) {
  Arena* arena = arena_of(address_of(block), "free");
  if (arena == nullptr) return forget_at_exit(address_of(block));
  deallocate_streamless(block, arena->freer.own_stream_of(address_of(block)));
}

StreamRef KindPool::resolve(CUstream handle) {
  const Arena* arena = arenas_.latest();
  return arena != nullptr ? StreamRef::of(handle, arena->context().handle) : StreamRef{};
}

void KindPool::deallocate_on(void* block, const StreamRef& origin) {
  if (process::cuda_is_gone() || arenas_.is_destroyed()) return deallocate(block);
  if (!origin.is_reachable()) return deallocate_streamless(block, after::UnusableStream{origin});
  if (driver::current_context() == origin.context) return deallocate(block, origin.handle);
  const driver::Scope scope(origin.context);
  deallocate(block, origin.handle);
}

void KindPool::record_use(void* block, Stream stream) {
  const Address address = address_of(block);
  Arena* arena = arena_of(address, "record a use of");
  if (arena == nullptr) return;
  refuse_if_ended(device_, *arena, stream);
  CUstream handle = stream.handle();
  const driver::Scope scope(context_to_push(*arena, handle));
  const StreamStatus status = query_stream(handle);
  std::shared_ptr<Capture> capture;
  if (status.state == StreamStatus::State::capturing) {
    if (const auto point = arena->tiers.graphs.locate(handle)) capture = point->capture;
  } else if (status.state == StreamStatus::State::usable && is_per_thread(handle)) {
    // Another thread that frees the block cannot name this stream, and needs its heap and, at
    // some later call such as this one, its fence.
    StreamHeap& heap = *ThreadLanes::obtain(*arena, status.id, handle)->stream();
    if (heap.lock()->fence_wanted) arena->finisher.fence(heap);
  }
  if (!arena->freer.record_use(address, StreamRef::of(handle, arena->context().handle), capture)) {
    refuse_pointer(address, "record a use of");
  }
}

void KindPool::lend(void* block, CUstream handle) {
  const Address address = address_of(block);
  Arena* arena = arena_of(address, "lend");
  if (arena == nullptr) return;
  const driver::Scope scope(context_to_push(*arena, handle));
  if (!arena->freer.lend(address, StreamRef::of(handle, arena->context().handle))) {
    refuse_pointer(address, "lend");
  }
}

void KindPool::repeat_addresses() {
  Tiers& tiers = arenas_.open().tiers;
  tiers.parts.repeats_addresses.store(true, std::memory_order_relaxed);
  tiers.shared.lock()->streams.drain_caches();
}

bool KindPool::owns(const void* pointer) const noexcept {
  const Arena* arena = arenas_.latest();
  return arena != nullptr && holds(pointer) &&
         (process::cuda_is_gone() || arena->context().is_alive());
}

bool KindPool::is_in_a_region(const void* pointer) const noexcept {
  return regions->holding(address_of(pointer)) != nullptr;
}

void KindPool::visit_arenas(const std::function<void(Arenas&)>& visit) {
  RegionPart* part = regions != nullptr ? regions->newest() : nullptr;
  for (; part != nullptr; part = part->older) visit(part->arenas);
  visit(arenas_);
}

void KindPool::prepare_thread(Arena& arena, std::optional<Stream> stream) {
  if (stream) refuse_if_ended(device_, arena, *stream);
  CUstream handle = stream ? stream->handle() : nullptr;
  const driver::Scope scope(context_to_push(arena, handle));
  // A ready stream is not asked: another thread may be beginning a capture on it.
  StreamId id = stream ? AttachedId::of(*stream) : StreamId::streamless;
  if (id == StreamId::none) id = query_stream(handle).id;
  if (id == StreamId::none) return;  // A capture is in the way.
  arena.reserver.prepare(*ThreadLanes::obtain(arena, id, handle));
  ThreadLanes::find(arena, id);
  if (!stream) {
    allocate(kLargestBlock, Effort::rehearsal);
  } else if (AttachedId::of(*stream) == StreamId::none) {
    allocate(kLargestBlock, *stream, Effort::rehearsal);
  }
}

Bytes KindPool::trim(Bytes keep) {
  if (process::cuda_is_gone() || arenas_.living() == nullptr) return 0;
  std::vector<Arena*> all;
  visit_arenas([&](Arenas& each) {
    if (Arena* arena = each.latest()) all.push_back(arena);
  });
  Bytes released = 0;
  for (Arena* arena : all) {
    Bytes in_others = 0;
    for (const Arena* other : all) in_others += other != arena ? other->footprint().reserved() : 0;
    released += arena->trimmer.trim(left_of(keep, in_others));
  }
  return released;
}

void KindPool::share_graph_memory(Stream stream, GraphGroup group) {
  if (group == GraphGroup{}) fail(Code::invalid_value, "a graph group is any number but zero");
  Arena& arena = arenas_.open();
  refuse_if_ended(device_, arena, stream);
  const driver::Scope scope(context_to_push(arena, stream.handle()));
  if (query_stream(stream.handle()).state != StreamStatus::State::capturing) {
    fail(Code::invalid_value,
         "cannot share graph memory: the stream is not being captured\n  call it right after the "
         "capture begins");
  }
  const auto join_group = [&](Arena& each) {
    each.tiers.graphs.set_group(*require_capture(each, stream.handle()).capture, group);
  };
  if (NamedRegion* region = NamedRegion::current()) {
    const NamedRegion::Visit visit(*region);
    visit.require_running("share graph memory in");
    join_group(regions->open(*region, arena));
  }
  join_group(arena);
}

ExportedBlock KindPool::export_block(void* block) {
  const Address address = address_of(block);
  Arena* arena = arenas_.living();
  std::optional<NamedRegion::Visit> visit;
  if (RegionPart* part = regions != nullptr ? regions->holding(address) : nullptr) {
    visit.emplace(part->region).require_running("export a block of");
    arena = part->arenas.latest();
  }
  const auto exported = arena != nullptr ? arena->export_block(address) : std::nullopt;
  if (!exported) refuse_pointer(address, "export");
  return *exported;
}

Stats KindPool::stats() {
  Stats sum;
  if (!process::exiting()) arenas_.living();
  visit_arenas([&](Arenas& each) {
    Arena* arena = each.latest();
    if (arena == nullptr) return;
    if (!process::cuda_is_gone()) arena->finisher.poll();
    add_kind(sum, arena->stats());
  });
  return sum;
}

Arena* KindPool::arena_of(Address address, const char* action) {
  if (address == Address::null || process::cuda_is_gone() || arenas_.is_destroyed()) return nullptr;
  Arena* arena = arenas_.living();
  if (arena != nullptr && arena->blocks().at(address)) return arena;
  const RegionPart* part = regions != nullptr ? regions->holding(address) : nullptr;
  if (part == nullptr) refuse_pointer(address, action);
  return part->arenas.latest();
}

void KindPool::forget_at_exit(Address address) {
  Arena* arena = arenas_.latest();
  if (arena != nullptr && device_.settings.check && process::exiting())
    arena->freer.forget(address);
}

std::string KindPool::explain_pointer(Address address) {
  std::string reason;
  visit_arenas([&](Arenas& each) {
    if (!reason.empty()) return;
    if (each.was_lost_to_reset(address)) {
      reason = "it was allocated before a device reset, which freed it";
    } else if (Arena* arena = each.latest()) {
      reason = warmpool::explain_pointer(arena->tiers, address);
    }
  });
  return reason;
}

void KindPool::refuse_pointer(Address address, const char* action) {
  std::string reason = explain_pointer(address);
  if (reason.empty()) {
    reason = "it is not from this pool\n  use the pool or the call that matches its allocation";
  }
  fail(Code::invalid_value, formatted("cannot {} {}: {}", action, to_text(address), reason));
}

}  // namespace warmpool::detail
