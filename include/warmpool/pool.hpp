#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <new>
#include <optional>
#include <string>

#include "warmpool/error.hpp"
#include "warmpool/export.h"
#include "warmpool/settings.hpp"
#include "warmpool/sharing.hpp"
#include "warmpool/stats.hpp"
#include "warmpool/stream.hpp"
#include "warmpool/warm_up.hpp"

namespace warmpool {

/// An alignment above the 512 bytes that every block has: a power of two, up to 1 GiB.
struct Alignment {
  constexpr explicit Alignment(std::size_t value) noexcept : bytes(value) {}
  std::size_t bytes;
};

/// Asks for a new managed block to be moved to the pool's device, in the order of a stream.
struct PrefetchOn {
  explicit PrefetchOn(Stream its_stream) noexcept : stream(its_stream) {}
  Stream stream;
};

/// A block of rows that each start `pitch` bytes after the one before.
struct Pitched {
  void* data = nullptr;
  std::size_t pitch = 0;
};

/// One piece of a batch of copies.
struct Copy {
  void* to = nullptr;
  const void* from = nullptr;
  std::size_t bytes = 0;
};

/// What an out-of-memory callback is told.
struct Shortage {
  std::size_t bytes = 0;  ///< The block that does not fit.
  int device = 0;
  int attempt = 1;  ///< How often the callback has been called for this block, this time included.
};

/// May free or spill blocks, or raise the limit. Returns true to have the allocation tried again.
using OutOfMemoryCallback = std::function<bool(const Shortage&)>;

/// Any number but zero, chosen by the caller, that names a set of graphs.
enum class GraphGroup : std::uint64_t {};

/// A pool of one device's memory, of pinned host memory and of managed memory. Every member may be
/// called from any thread.
///
/// Zero bytes gives null, and freeing null does nothing. Running out of memory throws
/// `OutOfMemory`; anything else throws `Error`. Freeing a foreign, interior or already freed
/// pointer is an error that changes nothing.
class WARMPOOL_API Pool {
 public:
  /// A pool on the current device, with the settings of the `WARMPOOL_*` variables. Constructors
  /// do not start CUDA; if no device is current yet, the first call decides.
  Pool();
  explicit Pool(int device);
  /// The constructors with a `Settings` take it as given. Start from `Settings::from_environment()`
  /// to let the variables count.
  explicit Pool(const Settings& settings);
  Pool(int device, const Settings& settings);

  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Waits for the device and gives all memory back, live blocks too. A `Buffer` or `Attachment`
  /// may still be destroyed afterwards.
  ~Pool();

  /// As cudaMalloc: the block is usable at once on any stream.
  [[nodiscard]] WARMPOOL_HOT void* allocate(std::size_t bytes);
  [[nodiscard]] WARMPOOL_HOT void* allocate(std::size_t bytes, Alignment alignment);

  /// As cudaMallocAsync: the block is usable on `stream`, and on streams ordered after this call.
  /// It may wait for freed blocks in flight, rather than grow the pool past its bound.
  [[nodiscard]] WARMPOOL_HOT void* allocate(std::size_t bytes, Stream stream);
  [[nodiscard]] WARMPOOL_HOT void* allocate(std::size_t bytes, Alignment alignment, Stream stream);

  /// As `allocate`, but any failure gives null.
  [[nodiscard]] WARMPOOL_HOT void* allocate(std::size_t bytes, const std::nothrow_t& tag) noexcept;
  [[nodiscard]] WARMPOOL_HOT void* allocate(std::size_t bytes, Stream stream,
                                            const std::nothrow_t& tag) noexcept;

  /// For real-time loops: gives null where `allocate` would grow the pool or wait.
  [[nodiscard]] WARMPOOL_HOT void* try_allocate(std::size_t bytes, Stream stream);

  /// As cudaMallocPitch, with or without a stream. The pitch is a multiple of 512.
  [[nodiscard]] WARMPOOL_HOT Pitched allocate_pitched(std::size_t width_bytes, std::size_t height);
  [[nodiscard]] WARMPOOL_HOT Pitched allocate_pitched(std::size_t width_bytes, std::size_t height,
                                                      Stream stream);

  /// As cudaFree: waits for all work on the device.
  WARMPOOL_HOT void deallocate(void* block);

  /// As cudaFreeAsync: does not wait for the device. `stream` must be ordered after the block's
  /// allocation and after its last use, except for uses declared with `record_use`.
  WARMPOOL_HOT void deallocate(void* block, Stream stream);

  /// Declares that `stream` uses a block of any kind too, before or after that work is queued.
  /// The block is not reused until all that is queued on `stream` at the time of the free has
  /// finished. `stream` must outlive the free.
  WARMPOOL_HOT void record_use(void* block, Stream stream);

  /// See `Attachment`. Default streams, and one that is being captured, gain nothing from an
  /// attachment.
  [[nodiscard]] Attachment attach(Stream stream);

  /// Whether `pointer` is the start of a live device block of this pool.
  [[nodiscard]] bool owns(const void* pointer) const noexcept;

  /// As cudaHostAlloc, with its flags: the host may use the block at once. Every block is portable
  /// and mapped, whatever the flags.
  [[nodiscard]] WARMPOOL_HOT void* allocate_pinned(std::size_t bytes, unsigned flags = 0);
  [[nodiscard]] WARMPOOL_HOT void* allocate_pinned(std::size_t bytes,
                                                   const std::nothrow_t& tag) noexcept;
  [[nodiscard]] WARMPOOL_HOT void* allocate_pinned(std::size_t bytes, unsigned flags,
                                                   const std::nothrow_t& tag) noexcept;

  /// Gives null where `allocate_pinned` would grow the pool or wait.
  [[nodiscard]] WARMPOOL_HOT void* try_allocate_pinned(std::size_t bytes, unsigned flags = 0);

  /// As cudaFreeHost: waits for all work on the device.
  WARMPOOL_HOT void deallocate_pinned(void* block);

  /// Does not wait for its own device. The block is reused once all that is queued on `stream` now
  /// has finished. The host must not touch it after this call.
  WARMPOOL_HOT void deallocate_pinned(void* block, Stream stream);

  /// As `owns`, `trim`, `set_limit` and `stats`, for pinned memory. A limit given as a share refers
  /// to the host's memory.
  [[nodiscard]] bool owns_pinned(const void* pointer) const noexcept;
  std::size_t trim_pinned(std::size_t keep = 0);
  void set_pinned_limit(std::optional<Amount> limit);
  [[nodiscard]] Stats pinned_stats() const;

  /// As cudaMallocManaged: the host and every stream may use the block at once. It has no advice or
  /// stream attachment from its last owner, and its contents are undefined. Rather than grow past
  /// its bound, the pool gives back free blocks of other sizes, which waits for the device.
  [[nodiscard]] void* allocate_managed(std::size_t bytes);
  [[nodiscard]] void* allocate_managed(std::size_t bytes, Alignment alignment);
  [[nodiscard]] void* allocate_managed(std::size_t bytes, PrefetchOn prefetch);
  [[nodiscard]] void* allocate_managed(std::size_t bytes, const std::nothrow_t& tag) noexcept;

  /// As cudaFree: waits for all work on the devices in use.
  void deallocate_managed(void* block);

  /// Does not wait for its own device. The block is reused once all that is queued on `stream` now
  /// has finished. The host must not touch it after this call.
  void deallocate_managed(void* block, Stream stream);

  /// As `owns`, `trim`, `set_limit` and `stats`, for managed memory. A limit given as a share
  /// refers to the device's and the host's memory together.
  [[nodiscard]] bool owns_managed(const void* pointer) const noexcept;
  std::size_t trim_managed(std::size_t keep = 0);
  void set_managed_limit(std::optional<Amount> limit);
  [[nodiscard]] Stats managed_stats() const;

  /// Copies from any host memory, in the order of `stream`. The host's bytes may be changed or
  /// freed as soon as the call returns; the bytes reach the device later. The call may wait for the
  /// stream.
  void copy_to_device(void* to, const void* from, std::size_t bytes, Stream stream);
  /// Copies to any host memory, in the order of `stream`. The bytes are there when the call
  /// returns, so it waits for the stream.
  void copy_to_host(void* to, const void* from, std::size_t bytes, Stream stream);
  /// As the copies above, for many pieces, whose destinations do not overlap.
  void copy_to_device(const Copy* pieces, std::size_t count, Stream stream);
  void copy_to_host(const Copy* pieces, std::size_t count, Stream stream);

  /// Does now what would slow the first calls. The memory that it reserves stays until it is
  /// trimmed.
  WarmUpReport warm_up(const WarmUp& plan = {});

  /// As `warm_up`, on a thread of its own; the pool may be used meanwhile. The future's destructor
  /// waits for the warm-up, and so does the pool's destructor.
  [[nodiscard]] std::future<WarmUpReport> warm_up_in_background(WarmUp plan = {});

  /// Prepares the calling thread for calls without a stream, on the ready streams, and on `stream`.
  void warm_up_thread();
  void warm_up_thread(Stream stream);

  /// A non-blocking stream that belongs to the pool, and is attached. It lasts until the pool is
  /// destroyed or the device is reset. The stream is made now unless a warm-up has made it. A pool
  /// has up to 1,024.
  [[nodiscard]] Stream ready_stream(std::size_t index);

  /// Writes what the pool has needed so far, for `WarmUp::profile`. The file is replaced whole or
  /// not at all.
  void save_profile(const std::string& path);

  /// Gives free device memory back to the driver until at most `keep` bytes are reserved, and
  /// returns how much went back. Waits for the device if freed memory may still be in use.
  std::size_t trim(std::size_t keep = 0);

  /// Changes the limit; `std::nullopt` removes it. Lowering the limit trims the pool. While live
  /// blocks alone exceed the limit, allocations fail and what is freed goes back to the driver.
  void set_limit(std::optional<Amount> limit);

  /// Sets what is called, on the allocating thread and with no lock held, before a device
  /// allocation fails. An allocation inside the callback does not call the callback again. The pool
  /// gives up after 32 retries in a row that made no room. An empty function removes the callback.
  void on_out_of_memory(OutOfMemoryCallback callback);

  /// Lets the capture under way on `stream` use the temporaries of the group's other graphs. The
  /// caller promises that no two of them run at the same time. A block that outlives its capture
  /// may then be overwritten by a launch of any other graph of the group.
  void share_graph_memory(Stream stream, GraphGroup group);

  /// Lets kernels on another device use this pool's blocks, present and future.
  void enable_peer_access(int peer_device);

  /// Offers a live block to other processes, until it is freed; see `import_block`. Finish the
  /// work on it, and on the stream that allocated it, before they use it.
  [[nodiscard]] ExportedBlock export_block(void* block);

  [[nodiscard]] Stats stats() const;

  /// The device's ordinal. If the pool has no device yet, this call decides it.
  [[nodiscard]] int device() const;

  /// The backing in use, which is `mapped` or `whole`, never `automatic`. Starts CUDA.
  [[nodiscard]] Backing backing() const;

 private:
  friend class detail::LocalPool;
  friend class detail::Parts;
  Pool(detail::LocalPool* pool, std::nullptr_t /*tag*/) noexcept : pool_(pool) {}

  // The low bit is set when the pool belongs to another copy of the library.
  detail::LocalPool* pool_;
};

/// The pool that the whole process shares for the current device, or for a given one. It is made
/// on first use with the settings of the `WARMPOOL_*` variables, and never destroyed. Every copy of
/// the library in the process gets the same one, with the settings of the copy that was used first.
WARMPOOL_API WARMPOOL_HOT Pool& default_pool();
WARMPOOL_API WARMPOOL_HOT Pool& default_pool(int device);

}  // namespace warmpool
