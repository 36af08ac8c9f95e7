// How requests are rounded, and which zone serves them.
#pragma once

#include <array>
#include <bit>
#include <optional>

#include "base/units.hpp"

namespace warmpool {

inline constexpr Bytes kLargestSmall = kMiB;
inline constexpr Bytes kLargestBlock = 1024 * kGiB;
inline constexpr Bytes kLargestAlignment = kGiB;

// Small sizes come in multiples of 512 B up to 8 KiB, then in eight steps to each doubling.
inline constexpr unsigned kSizeClasses = 72;

// The size class that serves 1 to kLargestSmall bytes.
constexpr unsigned size_class_of(Bytes bytes) {
  const Bytes units = (bytes - 1) >> kUnitBits;
  const auto shift = static_cast<unsigned>(std::bit_width(units | 8U)) - 4;
  return shift * 8 + static_cast<unsigned>(units >> shift);
}

// The size of the block that serves 1 to kLargestBlock bytes.
constexpr Bytes block_size_for(Bytes bytes) {
  if (bytes > kLargestSmall) return round_up(bytes, kUnit);
  return round_up(bytes, Bytes{1} << (std::bit_width((bytes - 1) | 8 * kUnit) - 4));
}

// Blocks of very different sizes are kept apart. Small, long-lived blocks then do not split the
// spans that large ones need, and the block map can use a coarse grain for each zone.
enum Zone : unsigned { kTinyZone, kSmallZone, kMediumZone, kLargeZone };
inline constexpr unsigned kZones = 4;
inline constexpr std::array kSmallZones = {kTinyZone, kSmallZone, kMediumZone};
inline constexpr std::array kAllZones = {kTinyZone, kSmallZone, kMediumZone, kLargeZone};

constexpr Zone zone_of(Bytes size) {
  return static_cast<Zone>(unsigned{size > 4 * kKiB} + unsigned{size > 32 * kKiB} +
                           unsigned{size > kLargestSmall});
}

// The small zones borrow aligned tracts of this size from the large zone.
inline constexpr unsigned kTractBits = 21;
inline constexpr Bytes kTract = Bytes{1} << kTractBits;

struct Request {
  Bytes size = 0;  // As rounded by block_size_for.
  Bytes alignment = kUnit;
  Bytes exact = 0;  // If set, the driver is asked for just this much.
  // How much larger a whole block may be. Unset, the request may be an eighth smaller than the
  // block.
  std::optional<Bytes> most_slack{};
  // How much such slack has added to the peak of live bytes. It does not raise the pool's bound.
  Bytes slack_in_peak = 0;

  // Whether the size alone says which spans serve it.
  [[nodiscard]] constexpr bool is_plain() const { return alignment == kUnit && !most_slack; }
  [[nodiscard]] constexpr Zone zone() const { return zone_of(size); }
  // A span of this size serves the request wherever it starts.
  [[nodiscard]] constexpr Bytes padded() const { return size + alignment - kUnit; }
};

}  // namespace warmpool
