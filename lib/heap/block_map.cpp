#include "heap/block_map.hpp"

#include <sys/mman.h>

#include <new>

namespace warmpool {
namespace {

// The large zone's grain puts one cache line in each MiB, so two large blocks never share a line.
constexpr std::array<unsigned, kZones> kGrainBits = {9, 12, 15, 17};
constexpr Bytes kHugePage = 2 * kMiB;

}  // namespace

BlockMap::BlockMap() { root_ = static_cast<Root*>(zeroed(sizeof(Root))); }

BlockMap::~BlockMap() {
  for (const auto& [memory, size] : mappings_) munmap(memory, size);
}

// The memory comes straight from mmap, so slots that are never written cost nothing.
void* BlockMap::zeroed(Bytes size) {
  if (size > unused_bytes_) {
    // A large map is read at random, and would miss in the TLB as well as in the cache.
    const bool huge = !sparse_ && !mappings_.empty();
    const Bytes mapped = huge ? 2 * kHugePage : kHugePage;
    mappings_.emplace_back();
    void* memory =
        mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
      mappings_.pop_back();
      throw std::bad_alloc();
    }
    madvise(memory, mapped, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    mappings_.back() = {memory, mapped};
    const Bytes skipped = huge ? round_up(address_of(memory), kHugePage) - address_of(memory) : 0;
    unused_ = static_cast<char*>(memory) + skipped;
    unused_bytes_ = kHugePage;
  }
  void* memory = unused_;
  unused_ += size;
  unused_bytes_ -= size;
  return memory;
}

void BlockMap::prepare(Extent extent, Zone zone) {
  if (number(extent.end()) >> kAddressBits != 0) throw std::bad_alloc();
  const std::lock_guard lock(mutex_);
  for (Address tract = round_down(extent.begin, kTract); tract < extent.end();
       tract = tract + kTract) {
    std::atomic<Branch*>& link = (*root_)[number(tract) >> kBranchBits];
    if (link.load(std::memory_order_relaxed) == nullptr) {
      link.store(static_cast<Branch*>(zeroed(sizeof(Branch))), std::memory_order_release);
    }
    Slot*& leaf = leaves_[tract][zone];
    if (leaf == nullptr) {
      leaf = static_cast<Slot*>(zeroed((kTract >> kGrainBits[zone]) * sizeof(Slot)));
    }
    Branch& branch = *link.load(std::memory_order_relaxed);
    branch[(number(tract) >> kTractBits) % kTractsPerBranch].store(
        reinterpret_cast<std::uintptr_t>(leaf) | kGrainBits[zone], std::memory_order_release);
  }
}

void BlockMap::touch(Extent extent) const noexcept {
  constexpr Bytes kPerPageOfSlots = (4 * kKiB / sizeof(Slot)) << kGrainBits[kTinyZone];
  for (Address at = extent.begin; at < extent.end(); at = at + kPerPageOfSlots) {
    Record none;
    find(at)->compare_exchange_strong(none, Record(), std::memory_order_relaxed);
  }
}

std::span<const Slot> BlockMap::slots_of(Address tract) const noexcept {
  if (find(tract) == nullptr) return {};
  const Branch& branch = *(*root_)[number(tract) >> kBranchBits].load(std::memory_order_acquire);
  // Read once: the tract may be changing its zone.
  const std::uintptr_t leaf =
      branch[(number(tract) >> kTractBits) % kTractsPerBranch].load(std::memory_order_acquire);
  return {reinterpret_cast<const Slot*>(leaf & ~kGrainMask), kTract >> (leaf & kGrainMask)};
}

template <typename Visit>
void BlockMap::visit_tract(Address tract, Visit visit) const {
  for (const Slot& slot : slots_of(tract)) {
    if (const Record record = slot.load(std::memory_order_acquire)) {
      visit(Extent{tract + record.offset_in_tract(), record.size()});
    }
  }
}

std::vector<Extent> BlockMap::live_blocks() const {
  const std::lock_guard lock(mutex_);
  std::vector<Extent> blocks;
  for (const auto& [tract, leaves] : leaves_) {
    if (find(tract) != nullptr) visit_tract(tract, [&](Extent at) { blocks.push_back(at); });
  }
  return blocks;
}

Extent BlockMap::block_around(Address address) const {
  const std::lock_guard lock(mutex_);
  Extent nearest;
  for (Address tract = round_down(address, kTract); !nearest && find(tract) != nullptr;
       tract = tract - kTract) {
    visit_tract(tract, [&](Extent block) {
      if (block.begin <= address) nearest = block;
    });
  }
  return nearest.contains(address) ? nearest : Extent{};
}

}  // namespace warmpool
