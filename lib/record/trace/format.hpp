// What the writer and the reader of a recorded trace agree on. docs/formats.md describes it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace warmpool::recorder {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::string_view kMagic = "\x89warmpool trace\n";
inline constexpr std::uint32_t kVersion = 2;
// Version 1 differs only in a pool's first number, which says whether its memory is pinned.
inline constexpr std::uint32_t kOldestVersion = 1;

enum class BlockKind : std::uint8_t {
  start = 'S',
  pool = 'P',
  conditions = 'C',
  thread = 'T',
  label = 'L',
  events = 'E',
  mark = 'M',
  end = 'Z',
};

// A block's header has its kind, and the size of the rest.
inline constexpr std::size_t kBlockHeaderBytes = 1 + sizeof(std::uint32_t);
inline constexpr std::size_t kMaxBlockBytes = std::size_t{16} << 20;
inline constexpr std::size_t kMaxTextBytes = std::size_t{16} << 10;
inline constexpr std::size_t kMaxStackFrames = 256;
inline constexpr std::size_t kMaxPools = 65535;

// The largest size in a block of conditions, and the flags that end it.
inline constexpr std::uint64_t kMaxConditionBytes = std::uint64_t{1} << 60;
inline constexpr unsigned kLimitSetByCall = 1;
inline constexpr unsigned kPreloaded = 2;
inline constexpr unsigned kHasStacks = 4;
inline constexpr unsigned kLimitIsQuota = 8;
inline constexpr unsigned kHasUnpooled = 16;

// An event's first byte: a RecordedEvent::Op or kFreeTook, and which fields follow.
inline constexpr unsigned kOpMask = 0x07;
inline constexpr unsigned kFreeTook = 5;
inline constexpr unsigned kNewPool = 0x08;
inline constexpr unsigned kNewStream = 0x10;
inline constexpr unsigned kNewLabel = 0x20;
inline constexpr unsigned kHasTook = 0x40;
// With this bit, the step to the event's address counts in units of kAlignment.
inline constexpr unsigned kAligned = 0x80;
inline constexpr std::int64_t kAlignment = 512;

// An event, before it is encoded and after it is decoded.
struct RawEvent {
  std::uint64_t ticks;
  std::uint64_t address;
  std::uint64_t bytes;
  std::uint64_t stream;
  std::uint32_t label;
  std::uint32_t took_nanoseconds;
  std::uint16_t pool;
  std::uint8_t op;
};

inline constexpr std::size_t kMaxNumberBytes = 10;

// LEB128. Returns the end of what it wrote.
inline char* put_number(char* out, std::uint64_t number) noexcept {
  for (; number >= 0x80; number >>= 7U) *out++ = static_cast<char>(number | 0x80U);
  *out++ = static_cast<char>(number);
  return out;
}

// Makes a small step in either direction a small number.
constexpr std::uint64_t zigzag(std::uint64_t step) { return (step << 1U) ^ (0 - (step >> 63U)); }
constexpr std::uint64_t unzigzag(std::uint64_t code) { return (code >> 1U) ^ (0 - (code & 1U)); }

}  // namespace warmpool::recorder
