#pragma once

#include "pool/kind_pool.hpp"
#include "pool/region/region_parts.hpp"

namespace warmpool::detail {

// A Pool's `KindPool`s, one for each row of `kKinds`, and what concerns several of them.
class KindPools {
 public:
  explicit KindPools(Device& device);

  KindPool& operator[](KindRow row) noexcept { return pools_[row]; }
  // The first row of the kind.
  KindPool& operator[](MemoryKind kind) noexcept { return pools_[static_cast<std::size_t>(kind)]; }
  [[nodiscard]] Device& device() const noexcept { return device_; }
  auto begin() noexcept { return pools_.begin(); }
  auto end() noexcept { return pools_.end(); }

  // With cudaHostAlloc's flags.
  void* allocate_pinned(Bytes bytes, unsigned flags = 0, Effort effort = Effort::full) {
    if (flags == 0) [[likely]] {
      return pools_[kPinnedRow].allocate(bytes, effort);
    }
    return allocate_with_flags(bytes, flags, effort);
  }

  // Of the kind's rows, the one that has a live block at `pointer`. Failing that, the one that can
  // best say what is wrong with the pointer.
  KindPool& pool_of(MemoryKind kind, const void* pointer) {
    KindPool& first = (*this)[kind];
    return first.holds(pointer) ? first : look_up(kind, pointer);
  }
  // The row, of any kind, that has a live block at `pointer`. Failing that, the row of device
  // memory.
  KindPool& pool_of(const void* pointer);

  // `owns`, `trim`, `set_limit` and `stats` take all rows of the kind together.
  [[nodiscard]] bool owns(MemoryKind kind, const void* pointer) const noexcept;
  Bytes trim(MemoryKind kind, Bytes keep);
  void set_limit(MemoryKind kind, std::optional<Amount> limit);
  Stats stats(MemoryKind kind);

  // Has the other arenas give back the free memory that keeps `bytes` from fitting in `arena`.
  // False if another try would be of no use.
  bool make_room(Arena& arena, Bytes bytes);

  // Around a call that may end the context: the library's threads leave CUDA alone meanwhile.
  void halt();
  void end_halt();

  // Returns whether a block or an attachment that names this pool may still exist.
  bool destroy() noexcept;

 private:
  void* allocate_with_flags(Bytes bytes, unsigned flags, Effort effort);
  KindPool& look_up(MemoryKind kind, const void* pointer);
  bool trim_other_device_arenas(Arena& arena, Bytes bytes);

  std::array<KindPool, kKindRows> pools_;
  RegionParts regions_{*this};
  Device& device_;
};

}  // namespace warmpool::detail
