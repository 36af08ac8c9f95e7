// How the other copies of the library in a process reach the default pools of their owner.
//
// Copies may be different releases with different C++ runtimes, so only plain data and functions
// that do not throw pass between them. Within a version nothing here may change, except that the
// table may get entries at its end, and the lists of calls new numbers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/memory_kind.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::owner {

inline constexpr std::uint32_t kVersion = 1;

// These public types pass between copies unchanged, so their sizes are fixed.
static_assert(sizeof(MemoryKind) == 4 && sizeof(Copy) == 24 && sizeof(Blocks) == 16 &&
              sizeof(Kernel) == 16 && sizeof(ExportedBlock) == 192);

// Each function's last argument. It is called once if the function fails, with a cudaError_t.
struct Errors {
  void (*report)(void* user, int code, const char* message) noexcept;
  void* user;
};

// Receives a list as named items, so that each side can skip the names that it does not know.
struct Listener {
  void (*hear)(void* user, const char* name, const char* text, std::uint64_t number,
               Errors) noexcept;
  void* user;
};

struct PlainStream {
  CUstream_st* handle;
  std::uint64_t id;
};

struct Allocation {
  enum class Manner : std::uint32_t { plain, aligned, no_growth };

  static constexpr unsigned kPrefetch = 1;

  MemoryKind kind = MemoryKind::device;
  Manner manner = Manner::plain;
  std::size_t bytes = 0;
  std::size_t alignment = 0;
  unsigned flags = 0;  // cudaHostAlloc's, or for managed memory `kPrefetch`.
  const PlainStream* stream = nullptr;
};

// Only the owner can interpret the members from `pool` on. `pool` has its low bit set, and the
// origin is zero unless the stream is a default one.
struct PlainBuffer {
  void* data;
  std::size_t bytes;
  PlainStream stream;
  std::uintptr_t pool;
  std::uint64_t arena;
  std::uint64_t origin_thread;
  void* origin_context;
};

enum class BufferCall : std::uint32_t { destroy, set_stream, record_use };

// About the process, or all of its default pools.
enum class Question : std::uint32_t {
  current_device,
  // The device whose pool has the pointer, or can best say what is wrong with it.
  device_to_free_on,
  is_owned,
  has_started_cuda,
  is_contained,
  share_with_children,  // An order, which has no answer.
  // Fails unless the owner has the kind. Release 0.1.0 would serve any kind after `pinned` as
  // device memory, so no such kind may be passed until this has succeeded.
  has_kind,
  set_retry_source,  // An order. The pointer is to a `retry::Source`; see record/retry.hpp.
  // For those about regions, the pointer is to a `RegionOrder`.
  enter_region,  // Answers with the outer region, which `leave_region` takes.
  leave_region,
  // These three answer 0, and do nothing, if the region is in the new state already.
  pause_region_dropping,
  pause_region_keeping,
  resume_region,
  // As in api/regions.hpp. `current_region` sets the name.
  current_region,
  require_running_region,
  identify_stream,  // The pointer is to a `StreamQuestion`. The owner must have started CUDA.
};

struct StreamQuestion {
  CUstream_st* handle = nullptr;
  std::uint64_t id = UINT64_MAX;  // The answer. It stays as it is if the stream is capturing.
};

struct RegionOrder {
  const char* name = nullptr;
  std::size_t size = 0;
  std::uint32_t outer = 0;
};

// Named after Pool's members. Each uses the operands that the member needs.
enum class Call : std::uint32_t {
  record_use,
  attach,
  detach,
  owns,
  trim,
  set_limit_in_bytes,
  set_limit_as_share,  // The number is the bits of a double.
  remove_limit,
  warm_up_thread,
  warm_up_thread_on_stream,
  ready_stream,
  save_profile,
  share_graph_memory,
  enable_peer_access,
  export_block,
  is_backing_whole,
  // For bindings, and not in Pool: frees a block whose streams are unknown or may be gone. It does
  // not wait, and the block is reused after the pool's next wait for the device. The number
  // is a `KnownUsers`.
  deallocate_behind_all,
  // For bindings too: a number for the block's kind of memory, which changes with a device reset.
  life_of_memory,
  warm_up_with_managed,  // The pointer is to a `ManagedPlan`.
  // For bindings: as `record_use`, for a stream that may be destroyed before the free.
  lend,
  repeat_addresses,  // For bindings; see Note [Repeating addresses].
};

// Who has used a block, beside the streams that were recorded for it. An owner that ignores this
// waits for all streams, which is just as safe.
enum class KnownUsers : std::uint64_t { any_stream, own_stream, nobody };

// A result replaces the operand of its type.
struct Operands {
  MemoryKind kind = MemoryKind::device;
  const void* pointer = nullptr;
  std::uint64_t number = 0;
  PlainStream stream{};
  ExportedBlock* exported = nullptr;
};

struct Plan {
  std::size_t device_bytes;
  std::size_t pinned_bytes;
  const Blocks* device_blocks;
  std::size_t device_block_count;
  const Blocks* pinned_blocks;
  std::size_t pinned_block_count;
  std::size_t streams;
  const Kernel* kernels;
  std::size_t kernel_count;
  void (*dummy_frame)(const void* user, Errors) noexcept;  // May be null.
  const void* user;
  const char* profile;
  bool copies;
  bool in_background;  // The calling thread is the library's, so the exit waits for it.
};

struct Outcome {
  std::int64_t nanoseconds;
  bool used_profile;
};

// The arguments of the table's `warm_up`, with the blocks for which a `Plan` has no room.
struct ManagedPlan {
  const Plan* plan;
  const Blocks* blocks;
  std::size_t block_count;
  Listener steps;
  Outcome* outcome;
};

// A null `call` means no callback. The owner calls `release` once, even if it fails to set the
// callback.
struct Callback {
  bool (*call)(void* user, std::size_t bytes, int device, int attempt, Errors) noexcept;
  void (*release)(void* user) noexcept;
  void* user;
};

struct Table {
  // Every version of the table begins with `version` and `size`.
  std::uint32_t version;
  std::uint32_t size;

  int (*answer)(Question, MemoryKind, const void* pointer, Errors) noexcept;
  // Makes the device's pool if need be, and lists its settings. It comes before the calls below.
  void (*open)(int device, Listener settings, Errors) noexcept;
  void* (*allocate)(int device, const Allocation*, Errors) noexcept;
  void (*deallocate)(int device, MemoryKind, void* block, const PlainStream*, Errors) noexcept;
  void (*make_buffer)(int device, const Allocation*, PlainBuffer*, Errors) noexcept;
  void (*use_buffer)(BufferCall, PlainBuffer*, PlainStream, Errors) noexcept;
  void (*call)(int device, Call, Operands*, Errors) noexcept;
  void (*copy)(int device, bool to_device, const Copy*, std::size_t count, PlainStream,
               Errors) noexcept;
  void (*stats)(int device, MemoryKind, Listener figures, Errors) noexcept;
  void (*warm_up)(int device, const Plan*, Listener steps, Outcome*, Errors) noexcept;
  void (*on_out_of_memory)(int device, const Callback*, Errors) noexcept;

  // `enter_tag`, `leave_tag` and `snapshot` need no `open`. `enter_tag` returns the outer tag,
  // which `leave_tag` restores.
  std::uint32_t (*enter_tag)(const char* name, std::size_t size) noexcept;
  void (*leave_tag)(std::uint32_t outer) noexcept;
  // The listener hears one text, which is the contents of a snapshot file.
  void (*snapshot)(Listener, Errors) noexcept;

  // As in record/stack_source.hpp. It needs no `open`.
  void (*set_stack_source)(std::size_t (*source)(char* lines, std::size_t room) noexcept) noexcept;
};

// Serves this copy's own default pools.
extern const Table own_table;

}  // namespace warmpool::owner
