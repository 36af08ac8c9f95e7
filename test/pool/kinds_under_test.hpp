// The public calls for each kind of memory, so that one test can run on all of them.
#pragma once

#include "pool/fixture.hpp"

namespace warmpool {

struct KindUnderTest {
  const char* name;
  KindRow row;
  Backing backing;
  void* (*allocate)(Pool&, Bytes, Stream);
  void (Pool::*free)(void*);
  void (Pool::*free_on)(void*, Stream);
  bool (Pool::*owns)(const void*) const noexcept;
  std::size_t (Pool::*trim)(std::size_t);
  void (Pool::*set_limit)(std::optional<Amount>);
  Stats (Pool::*stats)() const;
  // Null if a warm-up cannot list such blocks.
  std::vector<Blocks> WarmUp::*warm_blocks;

  friend void PrintTo(const KindUnderTest& kind, std::ostream* out) { *out << kind.name; }
};

constexpr KindUnderTest device_kind(const char* name, Backing backing) {
  return {name,
          kDeviceRow,
          backing,
          [](Pool& pool, Bytes bytes, Stream on) { return pool.allocate(bytes, on); },
          &Pool::deallocate,
          &Pool::deallocate,
          &Pool::owns,
          &Pool::trim,
          &Pool::set_limit,
          &Pool::stats,
          &WarmUp::device_blocks};
}

template <unsigned kFlags>
constexpr KindUnderTest pinned_kind(const char* name, KindRow row) {
  return {name,
          row,
          Backing::mapped,
          [](Pool& pool, Bytes bytes, Stream) { return pool.allocate_pinned(bytes, kFlags); },
          &Pool::deallocate_pinned,
          &Pool::deallocate_pinned,
          &Pool::owns_pinned,
          &Pool::trim_pinned,
          &Pool::set_pinned_limit,
          &Pool::pinned_stats,
          kFlags == 0 ? &WarmUp::pinned_blocks : nullptr};
}

inline constexpr std::array kKindsUnderTest = {
    device_kind("mapped", Backing::mapped),
    device_kind("whole", Backing::whole),
    pinned_kind<0>("pinned", kPinnedRow),
    pinned_kind<CU_MEMHOSTALLOC_WRITECOMBINED>("write_combined", kWriteCombinedRow),
    KindUnderTest{"managed", kManagedRow, Backing::mapped,
                  [](Pool& pool, Bytes bytes, Stream) { return pool.allocate_managed(bytes); },
                  &Pool::deallocate_managed, &Pool::deallocate_managed, &Pool::owns_managed,
                  &Pool::trim_managed, &Pool::set_managed_limit, &Pool::managed_stats,
                  &WarmUp::managed_blocks},
};
// Device memory has two backings, and no call allocates in the row of saved contents.
static_assert(kKindsUnderTest.size() == kKindRows);

}  // namespace warmpool
