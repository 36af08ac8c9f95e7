#include "pool/kinds.hpp"

#include <algorithm>

#include "pool/backing/backings.hpp"

namespace warmpool {
namespace {

// Where reuse needs finished memory, each byte of a lease is one more byte reserved.
constexpr LeaseRules kShortLeases{
    .first = 256 * kKiB, .largest = 64 * kMiB, .frees_per_fence = 128};

constexpr KindTraits kDeviceMemory{
    .name = "device",
    .kind = MemoryKind::device,
    .home = Home::device,
    .limit = &Settings::limit,
    .movable = true,
    .leases = {.first = 4 * kMiB, .largest = ~Bytes{0}, .frees_per_fence = 1024},
    .make_backing = make_device_backing,
    .words = {.memory = "device memory", .limit_variable = "WARMPOOL_LIMIT"}};

constexpr KindTraits in_a_region(KindTraits traits) {
  traits.pausable = true;
  traits.make_backing = make_region_backing;
  return traits;
}

constexpr KindTraits pinned_row(const char* name, decltype(KindTraits::make_backing) make_backing) {
  return {.name = name,
          .kind = MemoryKind::pinned,
          .home = Home::host,
          .limit = &Settings::pinned_limit,
          .reuse_needs_finished = true,
          .reached_by_other_devices = true,
          .release_waits = true,
          .leases = kShortLeases,
          .most_unfenced = kGiB,
          .make_backing = make_backing,
          .words = {.memory = "pinned memory",
                    .limit_variable = "WARMPOOL_PINNED_LIMIT",
                    .home_has = "the host has"}};
}

// Apart from the program's pinned blocks. A child that is forked in a pause would hold them until
// it ends, and memory that children can share takes several times as long to pin.
constexpr KindTraits saved_contents_row() {
  KindTraits traits = pinned_row("saved_contents", make_slab_backing);
  traits.internal = true;
  return traits;
}

constexpr KindTraits kManagedMemory{
    .name = "managed",
    .kind = MemoryKind::managed,
    .home = Home::both,
    .limit = &Settings::managed_limit,
    .reuse_needs_finished = true,
    .reached_by_other_devices = true,
    .release_waits = true,
    // A fence costs little beside the clearing of advice, and then a loop needs only one block.
    .leases = {},
    .most_unfenced = kGiB,
    .make_backing = make_managed_backing,
    .words = {.memory = "managed memory",
              .limit_variable = "WARMPOOL_MANAGED_LIMIT",
              .home_has = "the device and the host have"}};

}  // namespace

// Write-combining needs slabs of its own. cudaHostAlloc's other flags cost nothing, so every pinned
// block has them.
constinit const std::array<KindTraits, kKindRows> kKinds = {
    kDeviceMemory, pinned_row("pinned", make_slab_backing), kManagedMemory,
    pinned_row("write_combined", make_write_combined_backing), saved_contents_row()};

constinit const KindTraits kRegionMemory = in_a_region(kDeviceMemory);

bool shares_limit(const KindTraits& traits) noexcept {
  return traits.pausable || std::ranges::count(kKinds, traits.kind, &KindTraits::kind) > 1;
}

Settings settings_for(const KindTraits& traits, const Settings& all) {
  if (traits.home == Home::device) return all;
  // The other settings are about the device's own memory.
  Settings settings;
  settings.backing = Backing::whole;
  settings.limit = all.*traits.limit;
  settings.thread_cache = all.thread_cache;
  settings.unfenced_budget = all.unfenced_budget;
  return settings;
}

}  // namespace warmpool
