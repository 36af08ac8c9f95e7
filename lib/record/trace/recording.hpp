// A run with all that is known of it. A recorded trace fills every field; a CSV trace or an RMM log
// leaves what it lacks at its default.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/memory_kind.hpp"
#include "record/conditions.hpp"
#include "record/label.hpp"

namespace warmpool {

struct RecordedEvent {
  enum class Op : std::uint8_t {
    allocate,
    free,
    failure,  // An allocation that ran out of memory.
    reserve,  // The pool took `bytes` at `address` from the driver.
    release,  // It gave them back. A page move is one of each.
  };
  static constexpr std::uint32_t kNoStream = 0xffffffff;

  std::uint64_t nanoseconds = 0;  // Since the start, never decreasing.
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;             // As requested; a free repeats its allocation's.
  std::uint32_t block = 0;             // Counts allocations from 0, so it is never reused.
  std::uint32_t stream = 0;            // Counts streams from 0, in order of appearance.
  std::uint32_t thread = 0;            // Likewise.
  std::uint32_t label = 0;             // An index into `labels`; a free repeats its allocation's.
  std::uint32_t took_nanoseconds = 0;  // Zero unless the call took a slow path. It saturates.
  std::uint16_t pool = 0;              // An index into `pools`.
  Op op = Op::allocate;

  friend bool operator==(const RecordedEvent&, const RecordedEvent&) = default;
};

struct RecordedPool {
  MemoryKind kind = MemoryKind::device;
  int device = 0;
  std::string device_name;
  std::string backing;
  std::uint64_t total_bytes = 0;
  std::string device_uuid{};  // These two are as in a snapshot.
  std::string device_bus_id{};
  // As they were at the pool's last failure or, if it had none, at its start.
  Conditions conditions{};
};

// Every free follows its allocation. Some blocks may never be freed, and some may have zero bytes.
struct Recording {
  std::vector<RecordedEvent> events;
  std::vector<RecordedPool> pools = {RecordedPool{}};
  std::vector<Label> labels = {Label{}};
  std::size_t blocks = 0;
  std::size_t streams = 0;
  std::size_t threads = 1;
  // By `RecordedEvent::stream` and `thread`. Either list may be short, and a name may be empty. A
  // recorded stream's name is its id, as in a snapshot. The names are the user's text.
  std::vector<std::string> stream_names;
  std::vector<std::string> thread_names;
  std::uint64_t peak_live_bytes = 0;  // Of all pools together, as requested.

  bool has_times = false;
  bool has_layout = false;  // Addresses, and the events `reserve` and `release`.
  bool cut_off = false;     // The process was killed, or the recording stopped early.
  bool simulated = false;
  std::string command;
  std::vector<std::string> notes;  // What the reader left out or assumed. They are safe to print.
};

}  // namespace warmpool
