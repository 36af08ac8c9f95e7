// The pool's side of `Attachment`.
#pragma once

#include "pool/arenas.hpp"
#include "warmpool/stream.hpp"

namespace warmpool::detail {

// The id that an attached `Stream` carries. It is `StreamId::none` in any other.
struct AttachedId {
  static StreamId of(Stream stream) noexcept { return StreamId{stream.id_}; }
  static void set(Stream& stream, StreamId id) noexcept {
    stream.id_ = static_cast<std::uint64_t>(id);
  }
};

// Gives the stream with its id.
Stream attach(Device& device, Arena& arena, Stream stream);

// False if a reset has ended the attachment, and so destroyed its stream.
bool detach(Device& device, Arenas& arenas, Stream stream) noexcept;

// Fences what is free on a stream whose attachment has ended, so that other streams can have it.
void retire(Arenas& arenas, Stream stream) noexcept;

// Throws if the stream is attached, and was destroyed by a reset before this arena was opened.
void refuse_if_ended(Device& device, const Arena& arena, Stream stream);

}  // namespace warmpool::detail
