#pragma once

#include "pool/arenas.hpp"
#include "pool/attached_streams.hpp"
#include "pool/cache/thread_lanes.hpp"
#include "pool/shortage_callback.hpp"
#include "warmpool/pool.hpp"

namespace warmpool {
class RegionParts;
}

namespace warmpool::detail {

// One kind of a Pool's memory: the hits, and the way from a caller's arguments to an arena and a
// lane. Everything down to the stream's heap is inline, and test/cost counts its instructions.
//
//   allocate
//   |- find_lane                   asks the driver which stream it is; `ThreadLanes::find`
//   |- Lane::allocate
//   |  |- Lane::pop                the thread cache, with no lock
//   |  `- Lane::take_from_heap     the stream's heap, under its spin lock
//   `- allocate_out_of_line        the hits of a watched pool, and then
//      `- allocate_slowly          opens the arena, or that of the thread's region; on failure
//         |                        the callback and the error
//         `- Allocator::allocate
//            `- Miss::run          the shared heap, other streams, `BackingStore::grow`, waits
//
//   deallocate
//   |- find_lane
//   |- Lane::deallocate            claims the block's record; into the cache or the stream's heap
//   |- Finisher::fence             if the stream has used up its lease
//   `- deallocate_out_of_line      the hits of a watched pool, and then
//      `- deallocate_slowly        finds out what the block must wait for
//         `- Freer::free
class KindPool {
 public:
  KindPool(Device& device, const KindTraits& its_traits)
      : arenas_(device, its_traits), device_(device), traits_(its_traits) {}

  void* allocate(Bytes bytes, Stream stream, Effort effort = Effort::full) {
    if (bytes - 1 < kLargestBlock) [[likely]] {
      if (Lane* lane = find_lane(arenas_.unwatched(), stream)) [[likely]] {
        if (const Address block = lane->allocate(bytes); block != Address::null) [[likely]] {
          return pointer_to(block);
        }
      }
    }
    return allocate_out_of_line(bytes, stream, effort);
  }

  void* allocate(Bytes bytes, Effort effort = Effort::full) {
    if (bytes - 1 < kLargestBlock) [[likely]] {
      if (Lane* lane = find_streamless_lane(arenas_.unwatched())) [[likely]] {
        if (const Address block = lane->allocate(bytes); block != Address::null) [[likely]] {
          return pointer_to(block);
        }
      }
    }
    return allocate_out_of_line(bytes, kUnit, std::nullopt, effort);
  }

  // Counts, records and throws the failure of an allocation that was tried outside the pool.
  [[noreturn]] void refuse(Bytes bytes);

  // For memory that the library can do without: null is not counted as a failure.
  void* borrow(Bytes bytes, Effort effort);

  // As `allocate` without a stream, for a caller that chooses the block's size and fit itself.
  void* allocate_as(Bytes bytes, const Request& request);

  void* allocate_aligned(Bytes bytes, Alignment alignment, std::optional<Stream> stream);

  void deallocate(void* block, Stream stream) {
    if (block == nullptr) return;
    if (Lane* lane = find_lane(arenas_.unwatched(), stream)) [[likely]] {
      const Lane::Freed freed = lane->deallocate(address_of(block), [] {});
      if (freed == Lane::Freed::done) [[likely]] {
        return;
      }
      if (freed == Lane::Freed::needs_fence)
        return arenas_.latest()->finisher.fence(*lane->stream());
    }
    deallocate_out_of_line(address_of(block), stream);
  }

  void deallocate(void* block);
  // For a block from a call without a stream that nothing has used. It neither waits nor fences.
  void deallocate_unused(void* block) { deallocate_streamless(block, after::LanesStream{}); }

  // As `deallocate` on a stream that is not capturing, but fences at once, so that other streams
  // can have the block soon.
  void deallocate_and_fence(void* block, Stream stream) {
    deallocate_slowly(address_of(block), stream, true);
  }

  // Frees on the default stream that `origin` meant, which this thread may not be able to name.
  void deallocate_on(void* block, const StreamRef& origin);
  // Frees a block whose streams are unknown. It is reused after the next wait for the device.
  void deallocate_behind_all(void* block);
  // Frees a block on the stream that allocated it, which may have been destroyed since.
  void deallocate_on_own_stream(void* block);
  // What a default stream's handle means to this thread now.
  StreamRef resolve(CUstream handle);

  void record_use(void* block, Stream stream);
  // As `record_use`, for a stream that may be destroyed before the block is freed.
  void lend(void* block, CUstream handle);

  // Asks the driver nothing, so after a reset it may be out of date.
  [[nodiscard]] bool holds(const void* pointer) const noexcept {
    const Arena* arena = arenas_.latest();
    return (arena != nullptr && arena->blocks().at(address_of(pointer))) ||
           (regions != nullptr && is_in_a_region(pointer));
  }
  [[nodiscard]] bool owns(const void* pointer) const noexcept;

  [[nodiscard]] std::uint64_t arena_serial() const noexcept {
    const Arena* arena = arenas_.latest();
    return arena != nullptr ? arena->serial() : 0;
  }
  // Also true once the pool is destroyed.
  [[nodiscard]] bool was_reset_since(std::uint64_t serial) const {
    const Arena* arena = arenas_.latest();
    return arena == nullptr || arena->serial() != serial ||
           (!process::cuda_is_gone() && arena->context().was_reset());
  }

  // The calling thread's lane for calls without a stream.
  static std::shared_ptr<Lane> streamless_lane(Arena& arena);
  // Opens the calling thread's lane for a stream, or for none.
  void prepare_thread(Arena& arena, std::optional<Stream> stream);

  // See Note [Repeating addresses].
  void repeat_addresses();

  void share_graph_memory(Stream stream, GraphGroup group);
  ExportedBlock export_block(void* block);
  Bytes trim(Bytes keep);
  Stats stats();

  // Why no live block starts at `address`; empty if it is foreign to this pool.
  std::string explain_pointer(Address address);

  [[nodiscard]] const KindTraits& traits() const noexcept { return traits_; }
  // `arenas` leaves out those of regions. `visit_arenas` shows these first, and takes no lock.
  Arenas& arenas() noexcept { return arenas_; }
  void visit_arenas(const std::function<void(Arenas&)>& visit);
  ShortageCallback& shortages() noexcept { return shortages_; }

 private:
  // The block is null if it does not fit.
  struct Attempt {
    Address block = Address::null;
    std::shared_ptr<Lane> lane;
  };

  static Lane* find_lane(const Arena* arena, Stream stream) noexcept {
    if (arena == nullptr) return nullptr;
    const StreamId attached = AttachedId::of(stream);
    if (attached == StreamId::none) return ThreadLanes::find(*arena, identify(stream.handle()));
    // The lane is found first: after a reset there is none, and the handle is dead.
    Lane* lane = ThreadLanes::find(*arena, attached);
    return lane != nullptr && is_idle_of_capture(stream.handle()) ? lane : nullptr;
  }

  static Lane* find_streamless_lane(const Arena* arena) noexcept {
    if (arena == nullptr || !arena->context().is_alive()) return nullptr;
    return ThreadLanes::find(*arena, StreamId::streamless);
  }

  // The `_out_of_line` members are in kind_pool_out_of_line.cpp. The arguments of the
  // `allocate_out_of_line` without an alignment fit in registers, so the fast path builds none on
  // the stack.
  void* allocate_out_of_line(Bytes bytes, Stream stream, Effort effort);
  void* allocate_out_of_line(Bytes bytes, Bytes alignment, std::optional<Stream> stream,
                             Effort effort);
  void deallocate_out_of_line(Address address, Stream stream);

  // Without `chosen`, the backing says which block serves the bytes.
  void* allocate_slowly(Bytes bytes, Bytes alignment, std::optional<Stream> stream, Effort effort,
                        const Request* chosen = nullptr);
  [[noreturn]] void refuse(Arena& arena, Bytes bytes);
  Attempt allocate_once(Arena& arena, const Request& request, std::optional<Stream> stream,
                        Effort effort);
  void deallocate_slowly(Address address, Stream stream, bool fence_now = false);
  void deallocate_streamless(void* block, const After& after);

  [[nodiscard]] bool is_in_a_region(const void* pointer) const noexcept;
  void free_in(Arena& arena, Lane& lane, Address address, const After& after);

  // The arena in which a live block starts at `address`; null if the free should be ignored.
  Arena* arena_of(Address address, const char* action);
  [[noreturn]] void refuse_pointer(Address address, const char* action);
  void forget_at_exit(Address address);

  Arenas arenas_;
  Device& device_;
  const KindTraits& traits_;
  ShortageCallback shortages_;

 public:
  // Both are called with no lock held: `before_growth` before each allocation that may have to grow
  // the pool, and `make_room` once before one fails. The allocation is tried again if `make_room`
  // gives true.
  std::function<void()> before_growth;
  std::function<bool(Arena& arena, Bytes bytes)> make_room;
  RegionParts* regions = nullptr;  // Null unless this kind of memory can be in a region.
};

}  // namespace warmpool::detail
