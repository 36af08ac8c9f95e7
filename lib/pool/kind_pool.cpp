#include "pool/kind_pool.hpp"

#include <bit>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "settings/table.hpp"

namespace warmpool::detail {
namespace {

// A default stream's handle needs a context to mean anything. With none current it is the pool's.
CUcontext context_to_push(const Arena& arena, CUstream handle) {
  return is_default(handle) && driver::current_context() == nullptr ? arena.context().handle
                                                                    : nullptr;
}

CapturePoint require_capture(Arena& arena, CUstream handle) {
  std::optional<CapturePoint> point = arena.graphs().locate(handle);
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
    fail(Code::invalid_value, "cannot align to " + std::to_string(alignment.bytes) +
                                  " bytes: an alignment is a power of two, up to 1 GiB");
  }
  if (alignment.bytes > kUnit)
    return allocate_out_of_line(bytes, alignment.bytes, stream, Effort::full);
  return stream ? allocate(bytes, *stream) : allocate(bytes);
}

void* KindPool::allocate_slowly(Bytes bytes, Bytes alignment, std::optional<Stream> stream,
                                Effort effort) {
  if (bytes == 0) return nullptr;
  if (effort == Effort::no_growth && arenas_.living() == nullptr) return nullptr;
  const nvtx::Range range("allocate");
  const Stopwatch stopwatch;
  if (effort == Effort::full && before_growth_) before_growth_();
  bool asked_other_kind = false;
  for (ShortageCallback::Retries retries;;) {
    Arena& arena = arenas_.open();
    const bool possible = bytes <= kLargestBlock;
    const Attempt attempt =
        possible ? allocate_once(arena, arena.request_for(bytes, alignment), stream, effort)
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
    if (possible && !std::exchange(asked_other_kind, true) &&
        take_room_from_other_kind(arena, bytes))
      continue;
    if (possible && shortages_.ask(arena, bytes, retries)) continue;
    note_end();
    refuse(arena, bytes);
  }
}

void KindPool::refuse(Arena& arena, Bytes bytes) {
  if (arena.journal().is_open()) recorder::flush();  // The error may end the process.
  const std::string error = arena.explain_refusal(bytes);
  fail(Code::out_of_memory,
       bytes <= kLargestBlock ? error + arenas_.observer().ran_out(error) : error);
}

void* KindPool::borrow(Bytes bytes, Effort effort) {
  Arena& arena = arenas_.open();
  const Address block =
      allocate_once(arena, arena.request_for(bytes, kUnit), std::nullopt, effort).block;
  if (block != Address::null) arena.journal().allocated({block, bytes}, Journal::kNoStream);
  return pointer_to(block);
}

bool KindPool::take_room_from_other_kind(Arena& arena, Bytes bytes) {
  if (other_kind_ == nullptr || other_kind_->arenas_.latest() == nullptr) return false;
  const Stats own = arena.stats();
  // This notices a reset too, which may be all that it takes.
  if (own.live_bytes + other_kind_->stats().live_bytes + bytes > arena.limit()) return false;
  other_kind_->trim(left_of(arena.limit(), own.reserved_bytes + bytes + 2 * kRegion));
  return true;
}

KindPool::Attempt KindPool::allocate_once(Arena& arena, const Request& request,
                                          std::optional<Stream> stream, Effort effort) {
  const auto on = [&](std::shared_ptr<Lane> lane) {
    return Attempt{arena.allocate(*lane, request, effort), std::move(lane)};
  };
  if (!stream) {
    std::shared_ptr<Lane> lane = streamless_lane(arena);
    if (arena.is_pinned()) ThreadLanes::recycle(arena, request.zone(), *lane);
    return on(std::move(lane));
  }
  refuse_if_ended(*stream);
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
      return {arena.allocate_in_capture(*streamless_lane(arena), request, effort,
                                        require_capture(arena, handle)),
              streamless_lane(arena)};
    default:  // A blocked stream cannot be identified, but a finished block suits any stream.
      return on(streamless_lane(arena));
  }
}

void KindPool::deallocate_slowly(Address address, Stream stream, bool fence_now) {
  Arena* arena = arena_of(address, "free");
  if (arena == nullptr) return forget_at_exit(address);
  refuse_if_ended(stream);
  CUstream handle = stream.handle();
  const driver::Scope scope(context_to_push(*arena, handle));
  const StreamStatus status = query_stream(handle);
  bool freed = false;
  if (status.state == StreamStatus::State::usable) {
    const std::shared_ptr<Lane> lane = ThreadLanes::obtain(*arena, status.id, handle);
    freed =
        fence_now ? arena->deallocate_and_fence(*lane, address) : arena->deallocate(*lane, address);
  } else {
    const StreamRef ref = StreamRef::of(handle, arena->context().handle);
    freed = status.state == StreamStatus::State::capturing
                ? arena->deallocate_in_capture(*streamless_lane(*arena), address, ref)
                : arena->deallocate_behind(*streamless_lane(*arena), address, ref);
  }
  if (!freed) refuse_pointer(address, "free");
}

void KindPool::deallocate(void* block) {
  const Address address = address_of(block);
  Arena* arena = arena_of(address, "free");
  if (arena == nullptr) return forget_at_exit(address);
  if (!arena->deallocate_after_wait(*streamless_lane(*arena), address)) {
    refuse_pointer(address, "free");
  }
}

StreamRef KindPool::resolve(CUstream handle) {
  const Arena* arena = arenas_.latest();
  return arena != nullptr ? StreamRef::of(handle, arena->context().handle) : StreamRef{};
}

void KindPool::deallocate_on(void* block, const StreamRef& origin) {
  if (process::cuda_is_gone() || arenas_.is_destroyed()) return deallocate(block);
  if (origin.is_reachable()) {
    if (driver::current_context() == origin.context) return deallocate(block, origin.handle);
    const driver::Scope scope(origin.context);
    return deallocate(block, origin.handle);
  }
  const Address address = address_of(block);
  Arena* arena = arena_of(address, "free");
  if (arena != nullptr && !arena->deallocate_behind(*streamless_lane(*arena), address, origin)) {
    refuse_pointer(address, "free");
  }
}

void KindPool::record_use(void* block, Stream stream) {
  const Address address = address_of(block);
  Arena* arena = arena_of(address, "record a use of");
  if (arena == nullptr) return;
  refuse_if_ended(stream);
  CUstream handle = stream.handle();
  const driver::Scope scope(context_to_push(*arena, handle));
  const StreamStatus status = query_stream(handle);
  std::shared_ptr<Capture> capture;
  if (status.state == StreamStatus::State::capturing) {
    if (const auto point = arena->graphs().locate(handle)) capture = point->capture;
  } else if (status.state == StreamStatus::State::usable && is_per_thread(handle)) {
    // Another thread that frees the block cannot name this stream, and needs its heap and, at
    // some later call such as this one, its fence.
    StreamHeap& heap = *ThreadLanes::obtain(*arena, status.id, handle)->stream();
    if (heap.lock()->fence_wanted) arena->fence(heap);
  }
  if (!arena->record_use(address, StreamRef::of(handle, arena->context().handle), capture)) {
    refuse_pointer(address, "record a use of");
  }
}

Stream KindPool::attach(Stream stream) {
  Arena& arena = arenas_.open();
  refuse_if_ended(stream);
  // A default stream's handle must be identified each time, whatever is promised, and a capturing
  // stream cannot be asked for its id.
  stream.id_ = static_cast<std::uint64_t>(StreamId::none);

  const StreamStatus status =
      is_default(stream.handle()) ? StreamStatus{} : query_stream(stream.handle());
  if (status.id != StreamId::none) {
    const auto lane = ThreadLanes::obtain(arena, status.id, stream.handle());
    if (lane->stream()->kind == StreamKind::native) {
      lane->stream()->lock()->lease.skip_probation();
      stream.id_ = static_cast<std::uint64_t>(status.id);
    }
  }
  arenas_.add_attachment(StreamId{stream.id_}, arena);
  return stream;
}

bool KindPool::detach(Stream stream) noexcept {
  if (process::cuda_is_gone()) return false;
  try {
    arenas_.living();
    return !arenas_.remove_attachment(StreamId{stream.id_});
  } catch (...) {
    log::write_current_exception(LogLevel::info);
    return false;
  }
}

void KindPool::settle(Stream stream) noexcept {
  try {
    const StreamId id{stream.id_};
    Arena* arena = id != StreamId::none ? arenas_.living() : nullptr;
    if (arena != nullptr && is_idle_of_capture(stream.handle())) {
      arena->settle(*ThreadLanes::obtain(*arena, id, stream.handle())->stream());
    }
  } catch (...) {
    log::write_current_exception(LogLevel::info);
  }
}

bool KindPool::owns(const void* pointer) const noexcept {
  const Arena* arena = arenas_.latest();
  return arena != nullptr && arena->blocks().at(address_of(pointer)) &&
         (process::cuda_is_gone() || arena->context().is_alive());
}

void KindPool::prepare_thread(Arena& arena, std::optional<Stream> stream) {
  if (stream) refuse_if_ended(*stream);
  CUstream handle = stream ? stream->handle() : nullptr;
  const driver::Scope scope(context_to_push(arena, handle));
  // A ready stream is not asked: another thread may be beginning a capture on it.
  StreamId id = stream ? StreamId{stream->id_} : StreamId::streamless;
  if (id == StreamId::none) id = query_stream(handle).id;
  if (id == StreamId::none) return;  // A capture is in the way.
  arena.prepare(*ThreadLanes::obtain(arena, id, handle));
  ThreadLanes::find(arena, id);
  if (!stream) {
    allocate(kLargestBlock, Effort::rehearsal);
  } else if (stream->id_ == static_cast<std::uint64_t>(StreamId::none)) {
    allocate(kLargestBlock, *stream, Effort::rehearsal);
  }
}

Bytes KindPool::trim(Bytes keep) {
  Arena* arena = process::cuda_is_gone() ? nullptr : arenas_.living();
  return arena != nullptr ? arena->trim(keep) : 0;
}

void KindPool::set_limit(std::optional<Amount> limit) {
  Settings changed;
  changed.limit = limit;
  settings::validate(changed);
  arenas_.set_limit(limit);
}

void KindPool::share_graph_memory(Stream stream, GraphGroup group) {
  if (group == GraphGroup{}) fail(Code::invalid_value, "a graph group is any number but zero");
  Arena& arena = arenas_.open();
  refuse_if_ended(stream);
  const driver::Scope scope(context_to_push(arena, stream.handle()));
  if (query_stream(stream.handle()).state != StreamStatus::State::capturing) {
    fail(Code::invalid_value,
         "cannot share graph memory: the stream is not being captured\n  call it right after the "
         "capture begins");
  }
  arena.graphs().set_group(*require_capture(arena, stream.handle()).capture, group);
}

ExportedBlock KindPool::export_block(void* block) {
  const Address address = address_of(block);
  Arena* arena = arenas_.living();
  const auto exported = arena != nullptr ? arena->export_block(address) : std::nullopt;
  if (!exported) refuse_pointer(address, "export");
  return *exported;
}

Stats KindPool::stats() {
  Arena* arena = process::exiting() ? arenas_.latest() : arenas_.living();
  if (arena == nullptr) return {};
  if (!process::cuda_is_gone()) arena->poll();
  return arena->stats();
}

Arena* KindPool::arena_of(Address address, const char* action) {
  if (address == Address::null || process::cuda_is_gone() || arenas_.is_destroyed()) return nullptr;
  Arena* arena = arenas_.living();
  if (arena == nullptr || !arena->blocks().at(address)) refuse_pointer(address, action);
  return arena;
}

void KindPool::forget_at_exit(Address address) {
  Arena* arena = arenas_.latest();
  if (arena != nullptr && arenas_.checks() && process::exiting()) arena->forget(address);
}

std::string KindPool::explain_pointer(Address address) {
  if (arenas_.was_lost_to_reset(address)) {
    return "it was allocated before a device reset, which freed it";
  }
  Arena* arena = arenas_.latest();
  return arena != nullptr ? arena->explain_pointer(address) : std::string();
}

void KindPool::refuse_pointer(Address address, const char* action) {
  std::string reason = explain_pointer(address);
  if (reason.empty()) {
    reason = "it is not from this pool\n  use the pool or the call that matches its allocation";
  }
  fail(Code::invalid_value,
       std::string("cannot ") + action + " " + to_text(address) + ": " + reason);
}

void KindPool::refuse_if_ended(Stream stream) {
  const StreamId id{stream.id_};
  if (id == StreamId::none) return;
  Arenas& leader = arenas_.leader();
  if (&leader != &arenas_) leader.living();
  if (leader.is_attachment_ended(id)) {
    fail(Code::context_destroyed,
         "cannot use the attachment: a device reset has destroyed its stream\n"
         "  create a new stream and attach that");
  }
}

}  // namespace warmpool::detail
