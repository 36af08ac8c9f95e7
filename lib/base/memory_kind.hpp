#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace warmpool {

// What users tell apart: each kind has its own limit and figures. Traces store these numbers,
// and copies of the library pass them to each other.
enum class MemoryKind : std::uint32_t { device = 0, pinned = 1, managed = 2 };

inline constexpr std::array kMemoryKinds = {MemoryKind::device, MemoryKind::pinned,
                                            MemoryKind::managed};

// As snapshots, profiles and messages have it.
constexpr std::string_view name_of(MemoryKind kind) noexcept {
  constexpr std::array<std::string_view, kMemoryKinds.size()> kNames = {"device", "pinned",
                                                                        "managed"};
  return kNames.at(static_cast<std::size_t>(kind));
}

}  // namespace warmpool
