// What differs between the kinds of memory. The rest of the pool asks a row for a capability, and
// never which row it is. A new kind is a row in kinds.cpp, a backing, and its public names.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "base/memory_kind.hpp"
#include "memory/home.hpp"
#include "order/lease_policy.hpp"
#include "warmpool/settings.hpp"

namespace warmpool {

class BackingStore;
struct BackingSite;

struct KindTraits {
  // For messages.
  struct Words {
    const char* memory = "";          // "pinned memory"
    const char* limit_variable = "";  // "WARMPOOL_PINNED_LIMIT"
    const char* home_has = "";        // "the host has"
  };

  const char* name = "";  // The row's key in a profile.
  // Rows with the same value have one limit, and one set of figures.
  MemoryKind kind = MemoryKind::device;
  Home home = Home::device;
  std::optional<Amount> Settings::*limit = nullptr;

  // The host may use a new block at once, so no stream can order its reuse. Such memory is
  // allocated without a stream, and serves nobody while it is in flight.
  bool reuse_needs_finished = false;
  // Every device can reach the memory, so a free without a stream waits for all of them.
  bool reached_by_other_devices = false;
  // The driver takes the memory back only after a wait for the device, which the background thread
  // may not make.
  bool release_waits = false;
  // The memory's pages can move to other addresses, so blocks need not be packed closely.
  bool movable = false;
  // The memory is a region's, and loses its pages in a pause.
  bool pausable = false;
  // Only the library has blocks of it, so no forked child gets them and no profile lists them.
  bool internal = false;

  LeaseRules leases{};
  Bytes most_unfenced = ~Bytes{0};
  std::unique_ptr<BackingStore> (*make_backing)(BackingSite& site) = nullptr;
  Words words{};
};

// The first row of each `MemoryKind` comes in the order of that type.
enum KindRow : std::size_t {
  kDeviceRow,
  kPinnedRow,
  kManagedRow,
  kWriteCombinedRow,
  kSavedContentsRow,
  kKindRows
};

extern const std::array<KindTraits, kKindRows> kKinds;

// Device memory in a region. It has no row, because a pool has an arena of it for each region.
extern const KindTraits kRegionMemory;

inline KindRow row_of(const KindTraits& traits) noexcept {
  return static_cast<KindRow>(&traits - kKinds.data());
}

// Whether another arena counts against this one's limit.
bool shares_limit(const KindTraits& traits) noexcept;

// The settings that hold for this kind of memory, with its own limit as `limit`.
Settings settings_for(const KindTraits& traits, const Settings& all);

}  // namespace warmpool
