#include "pool/kind_pools.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "settings/table.hpp"

namespace warmpool::detail {
namespace {

constexpr unsigned kKnownFlags =
    CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;

template <std::size_t... kRows>
std::array<KindPool, kKindRows> make_pools(Device& device, std::index_sequence<kRows...> /*rows*/) {
  return {KindPool(device, kKinds[kRows])...};
}

}  // namespace

KindPools::KindPools(Device& device)
    : pools_(make_pools(device, std::make_index_sequence<kKindRows>())), device_(device) {
  for (KindPool& pool : pools_) {
    assert((*this)[pool.traits().kind].traits().kind == pool.traits().kind);
    pool.make_room = [this](Arena& arena, Bytes bytes) { return make_room(arena, bytes); };
  }
  pools_[kDeviceRow].regions = &regions_;
}

void* KindPools::allocate_with_flags(Bytes bytes, unsigned flags, Effort effort) {
  if ((flags & ~kKnownFlags) != 0) {
    fail(Code::invalid_value,
         formatted("cannot allocate pinned memory with the flags {}\n  they are cudaHostAlloc's: 1 "
                   "portable, 2 mapped, 4 write-combined",
                   flags));
  }
  KindPool& plain = pools_[kPinnedRow];
  if ((flags & CU_MEMHOSTALLOC_WRITECOMBINED) == 0) return plain.allocate(bytes, effort);
  // After a reset the new block may get the address of an old one, which `pool_of` would find.
  if (bytes != 0) plain.arenas().living();
  return pools_[kWriteCombinedRow].allocate(bytes, effort);
}

KindPool& KindPools::look_up(MemoryKind kind, const void* pointer) {
  KindPool& first = (*this)[kind];
  const bool may_ask = pointer != nullptr && !process::cuda_is_gone();
  for (KindPool& pool : pools_) {
    if (pool.traits().kind != kind || &pool == &first) continue;
    if (pool.holds(pointer) || (may_ask && !pool.explain_pointer(address_of(pointer)).empty()))
      return pool;
  }
  return first;
}

KindPool& KindPools::pool_of(const void* pointer) {
  // Device memory is the answer if no other is, so it need not be asked.
  for (KindPool& pool : pools_) {
    if (pool.traits().kind != MemoryKind::device && pool.owns(pointer)) return pool;
  }
  return pools_[kDeviceRow];
}

bool KindPools::owns(MemoryKind kind, const void* pointer) const noexcept {
  return std::ranges::any_of(pools_, [&](const KindPool& pool) {
    return pool.traits().kind == kind && pool.owns(pointer);
  });
}

// The first row of a kind is the one most used, so it is trimmed last.
Bytes KindPools::trim(MemoryKind kind, Bytes keep) {
  if (process::cuda_is_gone()) return 0;
  if (kind == pools_[kPinnedRow].traits().kind) {
    for (RegionPart* part = regions_.newest(); part != nullptr; part = part->older)
      part->drop_freed_contents();
  }
  Bytes released = 0;
  for (std::size_t row = kKindRows; row-- > 0;) {
    KindPool& pool = pools_[row];
    if (pool.traits().kind != kind) continue;
    Bytes in_others = 0;
    for (KindPool& other : pools_) {
      if (other.traits().kind == kind && &other != &pool) in_others += other.stats().reserved_bytes;
    }
    released += pool.trim(left_of(keep, in_others));
  }
  return released;
}

void KindPools::set_limit(MemoryKind kind, std::optional<Amount> limit) {
  Settings changed;
  changed.*(*this)[kind].traits().limit = limit;
  settings::validate(changed);
  for (std::size_t row = kKindRows; row-- > 0;) {
    KindPool& pool = pools_[row];
    if (pool.traits().kind == kind) pool.arenas().set_limit(limit);
  }
}

Stats KindPools::stats(MemoryKind kind) {
  Stats sum;
  for (KindPool& pool : pools_) {
    if (pool.traits().kind == kind) add_kind(sum, pool.stats());
  }
  return sum;
}

// A pool's own device memory and that of its regions are under one limit, on one device.
bool KindPools::trim_other_device_arenas(Arena& arena, Bytes bytes) {
  const Bytes wanted = bytes + 2 * arena.backing().page_size();
  // The driver has refused what seemed to fit, so nothing says how much is lacking.
  const bool takes_all = regions_.newest() != nullptr && arena.footprint().room() >= wanted;
  bool made = false;
  pools_[kDeviceRow].visit_arenas([&](Arenas& arenas) {
    Arena* other = arenas.latest();
    while (other != nullptr && other != &arena) {
      const Bytes lacking = takes_all ? ~Bytes{0} : left_of(wanted, arena.footprint().room());
      const Bytes keep = left_of(other->footprint().reserved(), lacking);
      if (lacking == 0 || other->trimmer.trim(keep) == 0) break;
      made = true;
    }
  });
  return made;
}

bool KindPools::make_room(Arena& arena, Bytes bytes) {
  const Bytes limit = arena.footprint().limit_as_set();
  bool made = arena.kind().home == Home::device && trim_other_device_arenas(arena, bytes);
  for (KindPool& other : pools_) {
    if (&other.traits() == &arena.kind() || other.arenas().latest() == nullptr) continue;
    if (other.traits().home == Home::device) continue;
    if (other.traits().kind == arena.kind().kind) {
      const Stats own = arena.stats();
      // `stats` also notices a reset, which by itself may make enough room.
      const Stats its = other.stats();
      if (own.live_bytes + its.live_bytes + bytes > limit) continue;
      const Footprint& footprint = arena.footprint();
      const Bytes wanted = bytes + 2 * kTract;
      const Bytes lacking = std::max(left_of(own.reserved_bytes + wanted, footprint.limit()),
                                     left_of(wanted, footprint.device_room()));
      other.trim(left_of(its.reserved_bytes, lacking));
      made = true;
    } else if (other.traits().home == Home::both && arena.footprint().device_room() < bytes) {
      made |= other.trim(0) != 0;  // Managed pages stay where they were last used.
    }
  }
  const Quota* quota = arena.footprint().quota();
  if (quota == nullptr || bytes > quota->limit()) return made;
  // A block takes whole pages, so the pool may need more than was asked for.
  const Bytes pages = round_up(bytes, std::max(arena.backing().page_size(), kTract));
  device_.embedding->make_room_in_quota(arena.context().device, std::min(pages, quota->limit()));
  return true;
}

void KindPools::halt() {
  device_.halts.begin();
  for (KindPool& pool : pools_) pool.arenas().stop_tending();
}

void KindPools::end_halt() {
  device_.halts.end();
  for (KindPool& pool : pools_) pool.arenas().resume_tending();
}

bool KindPools::destroy() noexcept {
  bool named = false;
  for (RegionPart* part = regions_.newest(); part != nullptr; part = part->older)
    named |= part->destroy();
  for (KindPool& pool : pools_) named |= pool.arenas().destroy();
  return named || !device_.attachments.empty();
}

}  // namespace warmpool::detail
