#pragma once

#include <array>
#include <atomic>
#include <cassert>
#include <cstdint>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "heap/size_class.hpp"
#include "heap/stamp.hpp"

namespace warmpool {

// All that is kept of a live block, in one word. Zero is no block.
class Record {
 public:
  constexpr Record() = default;
  constexpr explicit Record(Extent block)
      : bits_(place_of(block.begin) | (block.size >> kUnitBits) << kSizeShift) {}

  [[nodiscard]] constexpr Bytes size() const { return (bits_ >> kSizeShift) << kUnitBits; }
  [[nodiscard]] constexpr Bytes offset_in_tract() const { return bits_ & (kTract - kUnit); }

  [[nodiscard]] constexpr Stamp stamp() const {
    return Stamp::of_bits(static_cast<std::uint32_t>(bits_) & Stamp::kMask);
  }
  [[nodiscard]] constexpr Record stamped(Stamp stamp) const {
    return Record((bits_ & ~std::uint64_t{Stamp::kMask}) | stamp.bits());
  }

  // A tracked block has further state in `Uses`, and takes the slow path when it is freed.
  [[nodiscard]] constexpr bool is_tracked() const { return (bits_ & kTracked) != 0; }
  [[nodiscard]] constexpr Record tracked() const { return Record(bits_ | kTracked); }
  [[nodiscard]] constexpr Record untracked() const { return Record(bits_ & ~kTracked); }

  [[nodiscard]] constexpr bool starts_at(Address address) const {
    return (bits_ & (kTracked - kUnit)) == place_of(address);
  }
  [[nodiscard]] constexpr bool starts_untracked_at(Address address) const {
    return (bits_ & (2 * kTracked - kUnit)) == place_of(address);
  }

  constexpr explicit operator bool() const { return bits_ != 0; }

 private:
  static constexpr std::uint64_t kLive = kTract;
  static constexpr std::uint64_t kTracked = kLive * 2;
  static constexpr unsigned kSizeShift = 32;
  static_assert(Stamp::kMask == static_cast<std::uint32_t>(~(2 * kTracked - kUnit)));

  static constexpr std::uint64_t place_of(Address address) {
    return (number(address) & (kTract - 1)) | kLive;
  }
  constexpr explicit Record(std::uint64_t bits) : bits_(bits) {}

  std::uint64_t bits_ = 0;
};

// Stored with release when a block is handed out; that pairs with the acquire of whoever frees it.
using Slot = std::atomic<Record>;

// From pointer to live block: a radix map that is read and written without a lock.
//
// A tract's slots have the grain of its zone. The grain is at most the zone's smallest block, so
// no two live blocks share a slot, and it is coarse enough to keep the map small.
class BlockMap {
 public:
  BlockMap();
  BlockMap(const BlockMap&) = delete;
  BlockMap& operator=(const BlockMap&) = delete;
  ~BlockMap();

  // Lets the tracts that `extent` touches hold blocks of `zone`. A tract that changes its zone
  // has no live block.
  void prepare(Extent extent, Zone zone);

  // Spares the first blocks in a prepared extent a page fault.
  void touch(Extent extent) const noexcept;

  // Says that most slots will never be written, so the map should not use huge pages.
  void expect_sparse() noexcept { sparse_ = true; }

  // Null for an address in no prepared tract.
  [[nodiscard]] Slot* find(Address address) const noexcept {
    const std::uint64_t at = number(address);
    if (at >> kAddressBits != 0) return nullptr;
    const Branch* branch = (*root_)[at >> kBranchBits].load(std::memory_order_acquire);
    if (branch == nullptr) return nullptr;
    const std::uintptr_t leaf =
        (*branch)[(at >> kTractBits) % kTractsPerBranch].load(std::memory_order_acquire);
    if (leaf == 0) return nullptr;
    return reinterpret_cast<Slot*>(leaf & ~kGrainMask) + ((at % kTract) >> (leaf & kGrainMask));
  }

  void add(Extent block, Stamp stamp) const noexcept {
    assert(find(block.begin) != nullptr && !find(block.begin)->load(std::memory_order_relaxed));
    find(block.begin)->store(Record(block).stamped(stamp), std::memory_order_release);
  }

  // The live block that starts at `address`, or none.
  [[nodiscard]] Record at(Address address) const noexcept {
    const Slot* slot = find(address);
    const Record record = slot != nullptr ? slot->load(std::memory_order_acquire) : Record();
    return record.starts_at(address) ? record : Record();
  }

  // The slots of the tract that begins there; none if it is not prepared. Takes no lock.
  [[nodiscard]] std::span<const Slot> slots_of(Address tract) const noexcept;

  // Slow: for error messages and checks.
  [[nodiscard]] std::vector<Extent> live_blocks() const;
  [[nodiscard]] Extent block_around(Address address) const;

 private:
  static constexpr unsigned kAddressBits = 50;
  static constexpr unsigned kBranchBits = 33;
  static constexpr std::size_t kTractsPerBranch = std::size_t{1} << (kBranchBits - kTractBits);
  static constexpr std::uintptr_t kGrainMask = 63;

  // A leaf's address, with the bits of its grain in the low bits. Both levels are stored with
  // release in `prepare`, which pairs with `find`.
  using Branch = std::array<std::atomic<std::uintptr_t>, kTractsPerBranch>;
  using Root = std::array<std::atomic<Branch*>, std::size_t{1} << (kAddressBits - kBranchBits)>;

  void* zeroed(Bytes size);
  template <typename Visit>
  void visit_tract(Address tract, Visit visit) const;

  Root* root_ = nullptr;

  // The members below are for `prepare`, and are kept off the cache line that every call reads.
  alignas(64) mutable std::mutex mutex_;
  // A tract keeps its leaf for each zone, since a bad free may still be reading an old one.
  std::unordered_map<Address, std::array<Slot*, kZones>> leaves_;
  std::vector<std::pair<void*, Bytes>> mappings_;
  char* unused_ = nullptr;
  Bytes unused_bytes_ = 0;
  bool sparse_ = false;
};

}  // namespace warmpool
