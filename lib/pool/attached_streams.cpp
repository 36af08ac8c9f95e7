#include "pool/attached_streams.hpp"

#include "base/failure.hpp"
#include "base/log.hpp"
#include "pool/cache/thread_lanes.hpp"

namespace warmpool::detail {

Stream attach(Device& device, Arena& arena, Stream stream) {
  refuse_if_ended(device, arena, stream);
  AttachedId::set(stream, StreamId::none);
  // A default stream's handle must be identified each time, whatever is promised, and a capturing
  // stream cannot be asked for its id.
  const StreamStatus status =
      is_default(stream.handle()) ? StreamStatus{} : query_stream(stream.handle());
  if (status.id != StreamId::none) {
    const auto lane = ThreadLanes::obtain(arena, status.id, stream.handle());
    if (lane->stream()->kind == StreamKind::native) {
      lane->stream()->lock()->lease.skip_probation();
      AttachedId::set(stream, status.id);
    }
  }
  device.attachments.add(AttachedId::of(stream), arena.context().id);
  return stream;
}

bool detach(Device& device, Arenas& arenas, Stream stream) noexcept {
  if (process::cuda_is_gone()) return false;
  try {
    const Arena* arena = arenas.living();
    const Attachments::Life life = device.attachments.remove(AttachedId::of(stream));
    return arena != nullptr && arena->context().id == life;
  } catch (...) {
    log::write_current_exception(LogLevel::info);
    return false;
  }
}

void retire(Arenas& arenas, Stream stream) noexcept {
  try {
    const StreamId id = AttachedId::of(stream);
    Arena* arena = id != StreamId::none ? arenas.living() : nullptr;
    if (arena != nullptr && is_idle_of_capture(stream.handle())) {
      arena->finisher.retire(*ThreadLanes::obtain(*arena, id, stream.handle())->stream());
    }
  } catch (...) {
    log::write_current_exception(LogLevel::info);
  }
}

void refuse_if_ended(Device& device, const Arena& arena, Stream stream) {
  const StreamId id = AttachedId::of(stream);
  if (id == StreamId::none) return;
  const std::optional<Attachments::Life> life = device.attachments.life_of(id);
  if (life && *life != arena.context().id) {
    fail(Code::context_destroyed,
         "cannot use the attachment: a device reset has destroyed its stream\n"
         "  create a new stream and attach that");
  }
}

}  // namespace warmpool::detail
