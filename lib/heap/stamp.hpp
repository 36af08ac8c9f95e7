// Who allocated a block and on which stream, in the bits of its record that nothing else needs.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/units.hpp"

namespace warmpool {

// A tag, or a tag and a call stack.
enum class LabelId : std::uint16_t { none = 0 };
inline constexpr std::size_t kLabelIds = 4096;

// A stream's short name in one arena.
enum class StreamSlot : std::uint8_t { none = 0, others = 63 };
inline constexpr std::size_t kStreamSlots = 64;

class Stamp {
 public:
  // The bits of a `Record` that a stamp uses: those below the offset, which is a multiple of
  // `kUnit`, and those between the flags and the size.
  static constexpr std::uint32_t kMask = 0xFF8001FF;

  constexpr Stamp() = default;
  constexpr explicit Stamp(LabelId label)
      : bits_((static_cast<std::uint32_t>(label) & kLow) |
              static_cast<std::uint32_t>(label) >> kUnitBits << kHighShift) {}
  constexpr explicit Stamp(StreamSlot stream)
      : bits_(static_cast<std::uint32_t>(stream) << kStreamShift) {}
  static constexpr Stamp of_bits(std::uint32_t bits) {
    Stamp stamp;
    stamp.bits_ = bits;
    return stamp;
  }

  [[nodiscard]] constexpr LabelId label() const {
    return static_cast<LabelId>(((bits_ & kLow) | bits_ >> kHighShift << kUnitBits) % kLabelIds);
  }
  [[nodiscard]] constexpr StreamSlot stream() const {
    return static_cast<StreamSlot>(bits_ >> kStreamShift);
  }
  [[nodiscard]] constexpr std::uint32_t bits() const { return bits_; }

  // Joins a label's stamp and a stream's stamp.
  constexpr Stamp operator|(Stamp other) const { return of_bits(bits_ | other.bits_); }

 private:
  static constexpr std::uint32_t kLow = kUnit - 1;
  static constexpr unsigned kHighShift = 23;
  static constexpr unsigned kStreamShift = 26;

  std::uint32_t bits_ = 0;
};

}  // namespace warmpool
