// All that a report shows. Its size is bounded, whatever the input's.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/memory_kind.hpp"
#include "base/units.hpp"
#include "pool/diagnosis/diagnosis.hpp"
#include "record/call_site.hpp"

namespace warmpool::report {

inline constexpr std::size_t kMostPools = 16;
inline constexpr std::size_t kMostRows = 20;
// At most this many of a pool's holders have a colour each. The others share one.
inline constexpr std::uint32_t kColours = 8;
// For an index that refers to nothing.
inline constexpr std::int32_t kNone = -1;

// A stretch of the run. Its moment is the first event that leaves the most live.
struct Column {
  std::uint32_t position = 0;  // The moment's position among the pool's events.
  std::uint64_t begin = 0;     // These three are nanoseconds, or event numbers.
  std::uint64_t at = 0;
  std::uint64_t end = 0;
  Bytes live = 0;  // At the moment.
  Bytes reserved = 0;
  Bytes least_live = 0;
  Bytes most_reserved = 0;
  Bytes last_live = 0;
  Bytes last_reserved = 0;
  std::uint32_t last_position = 0;
  std::uint32_t failures = 0;
  // The live bytes of each holder that has a colour, at the moment and at the end.
  std::array<Bytes, kColours> coloured{};
  std::array<Bytes, kColours> last_coloured{};
};

// A block or a reserved range on the map.
struct Piece {
  Bytes offset = 0;  // The map leaves out addresses that it never shows.
  std::uint64_t address = 0;
  Bytes bytes = 0;
  std::uint32_t first = 0;  // It is there from this column's moment,
  std::uint32_t until = 0;  // and gone at this one's.
  std::int32_t holder = kNone;
  std::int32_t stack = kNone;
};

// What is too numerous to list, summed over equal cells of the map. Each string has a character for
// each cell of each moment, and is empty if all is listed.
struct Remainder {
  std::uint32_t cells = 0;
  std::string reserved;  // How full it is, from 'a' for empty to 'z' for full.
  std::string live;
  std::string colour;  // The colour that has the most bytes, counted from '0'.
  std::uint64_t blocks = 0;
};

struct AddressMap {
  Bytes bytes = 0;
  std::vector<Piece> reserved;
  std::vector<Piece> blocks;
  Remainder remainder;
};

struct StackFrame {
  std::string function;  // In its short form. It is empty if the code has no symbol.
  std::string place;     // "/src/cache.cpp:42" or "app+0x1a2b".
  Author author = Author::user;
};

struct CallStack {
  std::vector<std::uint32_t> frames;  // Indexes into `PoolReport::frames`, the innermost first.
  std::uint32_t own = 0;              // Which of those is the user's own.
};

// The moments at which the live blocks are summed. A snapshot has only the first.
inline constexpr std::size_t kAtPeak = 0;
inline constexpr std::size_t kAtFailure = 1;  // At the last one.
inline constexpr std::size_t kAtEnd = 2;
inline constexpr std::size_t kMoments = 3;

struct Held {
  std::array<Bytes, kMoments> bytes{};
  std::array<std::uint64_t, kMoments> blocks{};
};

// What a holder has: in all, or from one stack.
struct Share {
  std::int32_t holder = kNone;
  std::int32_t stack = kNone;
  Held held;
};

// Both lists are in order of the most that a share has at any moment.
struct Holdings {
  Held all;
  std::uint64_t holders = 0;
  std::vector<Share> by_holder;
  std::vector<Share> by_stack;
};

// A tag or a call site that keeps growing.
struct Grower {
  std::string name;
  std::int32_t holder = kNone;  // It may be kNone for lack of a holder of that name.
  std::int32_t stack = kNone;
  Bytes live = 0;
  diagnosis::Growth growth;
  std::string rate;  // Such as "12.0 MiB a second". It is empty in a trace without times.
};

struct SizeBand {
  Bytes up_to = 0;  // A power of two.
  std::uint64_t allocations = 0;
  std::uint64_t live_blocks = 0;  // At the peak, or in the snapshot.
  Bytes live_bytes = 0;
};

// A slow or failed call.
struct Call {
  std::uint64_t at = 0;
  std::uint32_t column = 0;
  std::string what;
  Bytes bytes = 0;
  Bytes live = 0;  // The live bytes after the call.
  std::uint64_t nanoseconds = 0;
  std::string thread;
  std::int32_t holder = kNone;
  std::int32_t stack = kNone;
};

// All the failed allocations of one holder.
struct Failures {
  Call first;
  std::uint64_t count = 0;
  Bytes least_bytes = 0;
  Bytes most_bytes = 0;
  std::uint64_t last_at = 0;
};

// A snapshot knows calls only in sum.
struct CallTotal {
  std::string name;
  std::uint64_t calls = 0;
  std::uint64_t nanoseconds = 0;
};

// A share of the memory that a pool draws on.
struct Part {
  std::string name;
  Bytes bytes = 0;
};

// How sure a piece of advice is.
enum class Basis { none, replayed, estimated, recorded, snapshot };

struct Advice {
  std::string topic{};
  std::string answer{};
  std::string reason{};
  std::string line{};  // What to type.
  Basis basis = Basis::none;
  std::string check{};  // A command that tests it.
};

// Every string is printable.
struct PoolReport {
  std::string name;
  MemoryKind kind = MemoryKind::device;
  int device = 0;
  std::string uuid;  // These two are empty if the input does not have them.
  std::string bus_id;
  std::string backing;
  Bytes total_bytes = 0;
  std::optional<Bytes> limit;
  std::optional<Bytes> outside;  // What others hold of the total.
  Bytes peak_live = 0;
  Bytes peak_reserved = 0;
  std::uint64_t allocations = 0;
  std::uint64_t failures = 0;
  std::uint64_t slow_calls = 0;
  std::uint64_t slowest_nanoseconds = 0;
  std::uint64_t unplaced_blocks = 0;  // Too large for the model.

  diagnosis::Diagnosis diagnosis;
  std::vector<Grower> growing;
  std::optional<double> seconds_until_full;

  std::vector<Column> columns;  // A snapshot has one.
  std::uint32_t peak_column = 0;
  AddressMap map;
  std::vector<std::string> holders;
  std::uint32_t coloured = 0;  // So many of the first holders have a colour.
  std::vector<StackFrame> frames;
  std::vector<CallStack> stacks;
  Holdings holdings;
  std::vector<SizeBand> sizes;
  std::vector<Call> slowest;
  std::vector<Failures> failed;  // Of the first holders that failed, in that order.
  std::vector<CallTotal> driver_calls;
  std::vector<Part> parts;
  std::vector<Advice> advice;
};

struct Report {
  std::string file;
  std::string command;
  std::string snapshot_reason;     // Empty for a trace.
  std::string origin;              // A snapshot's process and host.
  std::string error;               // May have several lines.
  std::vector<std::string> notes;  // What the reader of the input left out or assumed.
  std::uint64_t events = 0;
  bool has_times = false;
  bool modelled = false;
  bool cut_off = false;
  bool simulated = false;
  std::vector<PoolReport> pools;  // Those that failed first, then the largest.
  std::size_t pools_left_out = 0;
};

}  // namespace warmpool::report
