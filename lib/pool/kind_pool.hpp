#pragma once

#include "pool/arenas.hpp"
#include "pool/cache/thread_lanes.hpp"
#include "pool/shortage_callback.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::detail {

// One kind of a Pool's memory: the fast path, and the way from a caller's arguments to an arena and
// a lane.
class KindPool {
 public:
  KindPool(std::optional<int> device, const Settings& settings) : arenas_(device, settings) {}
  KindPool(KindPool& leader, const Settings& settings, const Memory& memory)
      : arenas_(leader.arenas_, settings, memory) {}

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

  // For memory that the library can do without: null is not counted as a failure.
  void* borrow(Bytes bytes, Effort effort);

  void* allocate_aligned(Bytes bytes, Alignment alignment, std::optional<Stream> stream);

  void deallocate(void* block, Stream stream) {
    if (block == nullptr) return;
    if (Lane* lane = find_lane(arenas_.unwatched(), stream)) [[likely]] {
      const Lane::Freed freed = lane->deallocate(address_of(block), [] {});
      if (freed == Lane::Freed::done) [[likely]] {
        return;
      }
      if (freed == Lane::Freed::needs_fence) return arenas_.latest()->fence(*lane->stream());
    }
    deallocate_out_of_line(address_of(block), stream);
  }

  void deallocate(void* block);

  // As `deallocate` on a stream that is not capturing, and others can have it as soon as possible.
  void deallocate_and_fence(void* block, Stream stream) {
    deallocate_slowly(address_of(block), stream, true);
  }

  // Frees on the default stream that `origin` meant, which this thread may not be able to name.
  void deallocate_on(void* block, const StreamRef& origin);
  // What a default stream's handle means to this thread now.
  StreamRef resolve(CUstream handle);

  void record_use(void* block, Stream stream);
  // Gives the stream with its id.
  Stream attach(Stream stream);
  // False if a reset has ended the attachment.
  bool detach(Stream stream) noexcept;
  void refuse_if_ended(Stream stream);
  // Fences what is free on an attached stream.
  void settle(Stream stream) noexcept;

  // Asks the driver nothing, so after a reset it may be out of date.
  [[nodiscard]] bool holds(const void* pointer) const noexcept {
    const Arena* arena = arenas_.latest();
    return arena != nullptr && arena->blocks().at(address_of(pointer));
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

  // The other kind then gives back free memory that is in the way.
  void share_limit_with(KindPool& other) noexcept { other_kind_ = &other; }

  // Called before each allocation that may have to grow the pool, with no lock held.
  void before_growth(std::function<void()> call) { before_growth_ = std::move(call); }
  Bytes trim(Bytes keep);
  void set_limit(std::optional<Amount> limit);
  void share_graph_memory(Stream stream, GraphGroup group);
  ExportedBlock export_block(void* block);
  Stats stats();

  // Why no live block starts at `address`; empty if it is foreign to this pool.
  std::string explain_pointer(Address address);

  Arenas& arenas() noexcept { return arenas_; }
  ShortageCallback& shortages() noexcept { return shortages_; }

 private:
  // The block is null if it does not fit.
  struct Attempt {
    Address block = Address::null;
    std::shared_ptr<Lane> lane;
  };

  static Lane* find_lane(const Arena* arena, Stream stream) noexcept {
    if (arena == nullptr) return nullptr;
    const StreamId attached{stream.id_};
    if (attached == StreamId::none) return ThreadLanes::find(*arena, identify(stream.handle()));
    // The lane is found first: after a reset there is none, and the handle is dead.
    Lane* lane = ThreadLanes::find(*arena, attached);
    return lane != nullptr && is_idle_of_capture(stream.handle()) ? lane : nullptr;
  }

  static Lane* find_streamless_lane(const Arena* arena) noexcept {
    if (arena == nullptr || !arena->context().is_alive()) return nullptr;
    return ThreadLanes::find(*arena, StreamId::streamless);
  }

  // memory_pool_watched.cpp. These have a watched pool's hits, and pass on the rest. The first fits
  // in registers, so the fast path builds no argument on the stack.
  void* allocate_out_of_line(Bytes bytes, Stream stream, Effort effort);
  void* allocate_out_of_line(Bytes bytes, Bytes alignment, std::optional<Stream> stream,
                             Effort effort);
  void deallocate_out_of_line(Address address, Stream stream);

  void* allocate_slowly(Bytes bytes, Bytes alignment, std::optional<Stream> stream, Effort effort);
  [[noreturn]] void refuse(Arena& arena, Bytes bytes);
  bool take_room_from_other_kind(Arena& arena, Bytes bytes);
  Attempt allocate_once(Arena& arena, const Request& request, std::optional<Stream> stream,
                        Effort effort);
  void deallocate_slowly(Address address, Stream stream, bool fence_now = false);

  // The arena in which a live block starts at `address`; null if the free should be ignored.
  Arena* arena_of(Address address, const char* action);
  [[noreturn]] void refuse_pointer(Address address, const char* action);
  void forget_at_exit(Address address);

  Arenas arenas_;
  ShortageCallback shortages_;
  std::function<void()> before_growth_;
  KindPool* other_kind_ = nullptr;
};

}  // namespace warmpool::detail
