// What the hooks ask of the pool. They call it only in Mode::serve, from any thread, and also from
// other libraries' constructors and destructors, at exit and in a forked child. An empty result
// means "pass the call to the driver". Pointers to results are never null.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "base/memory_kind.hpp"

namespace warmpool::preload::service {

using Answer = std::optional<CUresult>;

// Before the program starts CUDA, and so often while it has one thread.
void prepare() noexcept;

// At load, before there is a mode, if the settings ask for `early-start` and let the hooks serve.
void start_early() noexcept;

// Not called for zero bytes, or while a capture forbids this thread to allocate.
Answer allocate_device(CUdeviceptr* address, std::size_t bytes) noexcept;
Answer allocate_pitched(CUdeviceptr* address, std::size_t* pitch, std::size_t width_bytes,
                        std::size_t height, unsigned element_bytes) noexcept;
Answer allocate_managed(CUdeviceptr* address, std::size_t bytes) noexcept;
Answer allocate_pinned(void** pointer, std::size_t bytes, unsigned flags) noexcept;

// The program is about to be told that an allocation, which the pool did not serve, has run out of
// memory. It becomes a failure of the current context's pool, unless it was for another device.
void note_failure(MemoryKind kind, std::size_t bytes, std::optional<int> device) noexcept;
// The program has taken memory that a quota counts, but that the pool of device memory does not
// hold.
void note_unpooled() noexcept;

// Not called for null, or for a free that a capture forbids.
Answer free_device(CUdeviceptr address) noexcept;
Answer free_pinned(void* pointer) noexcept;
// The stream is not capturing. Here and below, stream 0 has become the legacy or per-thread handle.
Answer free_device_async(CUdeviceptr address, CUstream stream) noexcept;

// A live block, as the program asked for it.
struct Block {
  CUdeviceptr begin = 0;
  std::size_t bytes = 0;
  MemoryKind kind = MemoryKind::device;
  unsigned pinned_flags = 0;
  std::uint64_t id = 0;  // Its CU_POINTER_ATTRIBUTE_BUFFER_ID, which no other block ever has.
};
std::optional<Block> block_around(CUdeviceptr address) noexcept;

// What the program could allocate on the current context's device, given what the driver has free.
std::size_t free_bytes(std::size_t in_driver, std::size_t total) noexcept;

// A driver call has run out of memory, perhaps during a capture or with no current context.
// Gives back what can go with the least harm, and returns whether there was any.
bool make_room() noexcept;

// Before cuIpcGetMemHandle. An answer refuses the export.
Answer before_export(CUdeviceptr address) noexcept;

// Before a call whose effect lasts as long as the driver's allocation. If the block is an
// allocation of its own, it will be really freed.
void never_reuse(CUdeviceptr address) noexcept;

// Before cuMemHostRegister and cuMemHostUnregister. An answer refuses the call.
Answer before_registration(void* pointer) noexcept;

void after_primary_retain() noexcept;
void after_context_create(CUcontext context) noexcept;
// The current context can now reach the memory of `owner`.
CUresult after_peer_access(CUcontext owner) noexcept;

struct ContextEnd {
  CUcontext context = nullptr;  // Null for the device's primary context.
  CUdevice device = 0;
};
// Runs `call`, which says whether it has ended the context. The arguments are the program's, so
// they may be invalid.
void around_context_end(const ContextEnd& end, const std::function<bool()>& call) noexcept;

// No context ends during the call. A thread must not nest it, or make room in it.
void while_contexts_last(const std::function<void()>& call) noexcept;

struct Copy {
  enum class Direction { to_device, to_host, unknown };
  // Of a 2-D or 3-D copy. Its rows do not overlap, and no address of theirs wraps.
  struct Shape {
    struct Pitches {
      std::size_t row = 0;
      std::size_t layer = 0;
    };

    std::size_t width = 0;
    std::size_t rows = 1;
    std::size_t layers = 1;
    Pitches target{};
    Pitches source{};
  };

  Direction direction = Direction::unknown;
  CUdeviceptr target = 0;
  CUdeviceptr source = 0;
  std::size_t bytes = 0;
  CUstream stream = nullptr;
  bool async = false;
  std::optional<Shape> shape{};  // With one, `bytes` leaves out the gaps between the rows.
};
// Not called while any capture is under way.
Answer copy(const Copy& request) noexcept;

// For the summary, which is written after the program's exit handlers: `process::cuda_is_gone()` by
// then.
struct Figures {
  std::uint64_t driver_allocations = 0;
  std::size_t peak_live_bytes = 0;
  std::size_t peak_reserved_bytes = 0;
};
struct PoolFigures {
  std::optional<Figures> device;
  std::optional<Figures> pinned;
  std::optional<Figures> managed;
};
PoolFigures figures() noexcept;

}  // namespace warmpool::preload::service
