// How the adapter for PyTorch reaches the pool. It is compiled on the user's machine, perhaps with
// another C++ runtime, so only plain data and functions that do not throw pass between them.
#pragma once

#include <cstddef>
#include <cstdint>

struct CUstream_st;

namespace warmpool::python {

inline constexpr int kOutOfMemory = 2;
inline constexpr std::size_t kExportedBytes = 192;

struct PoolFigures {
  std::size_t reserved_bytes;
  std::size_t peak_reserved_bytes;
  std::size_t free_bytes;
  std::uint64_t driver_allocations;
  std::uint64_t driver_frees;
};

// The functions that return int give a cudaError_t, and leave a message for `last_error`.
struct Bridge {
  // From now on, a repeated sequence of calls gets the same addresses each time.
  int (*repeat_addresses)(int device) noexcept;
  // The calls that allocate on behalf of a tensor may take the GIL to sample a stack, so make them
  // with no lock held. With `will_retry`, running out of memory does not count as a failure.
  int (*allocate)(int device, std::size_t bytes, CUstream_st* stream, bool will_retry,
                  void** block) noexcept;
  int (*deallocate)(int device, void* block, CUstream_st* stream) noexcept;
  // Frees on the stream that allocated the block, whose handle may be dead.
  int (*deallocate_on_own_stream)(int device, void* block) noexcept;
  // Does not wait. The block is reused after the pool's next wait for the device.
  int (*deallocate_behind_all)(int device, void* block, bool pinned) noexcept;

  int (*allocate_pinned)(int device, std::size_t bytes, bool will_retry, void** block) noexcept;
  // Does not wait. The block is reused after the work on the streams given to `record_use`.
  int (*deallocate_pinned)(int device, void* block) noexcept;

  // The calling thread's region, or null. A region's name always has the same address.
  const char* (*current_region)() noexcept;
  // Fails if the region is paused.
  int (*check_region)(const char* region) noexcept;
  // As `allocate`, whichever region the thread is in.
  int (*allocate_in_no_region)(int device, std::size_t bytes, CUstream_st* stream, bool will_retry,
                               void** block) noexcept;
  // As cudaMalloc and cudaFree. Neither takes the GIL, and `region` may be null.
  int (*allocate_finished)(int device, std::size_t bytes, const char* region, bool will_retry,
                           void** block) noexcept;
  int (*deallocate_waiting)(int device, void* block) noexcept;

  int (*record_use)(int device, void* block, CUstream_st* stream) noexcept;
  bool (*owns)(const void* pointer) noexcept;
  // Gives UINT64_MAX for a stream that is capturing. Call it only once the pool has allocated.
  std::uint64_t (*stream_id)(CUstream_st* stream) noexcept;
  int (*trim)(int device, bool pinned) noexcept;
  int (*set_limit)(int device, std::size_t bytes) noexcept;
  int (*read_figures)(int device, bool pinned, PoolFigures* figures) noexcept;
  int (*enable_peer_access)(int device, int peer) noexcept;
  int (*export_block)(int device, void* block, char* exported) noexcept;
  int (*import_block)(const char* exported, void** block) noexcept;
  int (*close_imported_block)(void* block) noexcept;
  // Has Python and every framework free what they can. It takes the GIL.
  void (*relieve_shortage)() noexcept;
  const char* (*last_error)() noexcept;
};

}  // namespace warmpool::python
