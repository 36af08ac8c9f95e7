#pragma once

#include <chrono>
#include <map>

#include "base/stopwatch.hpp"
#include "inspect/snapshot/snapshot.hpp"
#include "pool/arenas.hpp"

namespace warmpool::inspect {

// What does not change in an arena's life: its kind, device and backing.
PoolSnapshot describe_memory(const Arena& arena);

// Makes snapshots of this copy's pools. It never waits for the device, breaks no capture, and
// neither opens nor closes an arena. Construct it on a thread of the program's.
class SnapshotMaker {
 public:
  enum class For {
    publishing,  // Only the pools that publish, without their blocks, and with fewer stacks.
                 // Each such snapshot also adds to the history in which leaks are found.
    a_file,
  };

  explicit SnapshotMaker(For purpose);

  // If `may_ask_driver` is false, fences are as the pool last saw them, and the free bytes are
  // unknown.
  Snapshot make(const char* reason, bool may_ask_driver = true);

  // Adds to the history in which leaks are found, at much less cost than `make`.
  void watch_holders();

 private:
  // What is kept of an arena from one snapshot to the next, so that an idle pool costs little.
  struct Known {
    std::optional<Census> census;
    std::uint64_t calls = 0;
    std::optional<Bytes> free_bytes;
    Bytes reserved = 0;
    std::chrono::steady_clock::time_point free_bytes_at;
  };
  struct Sum;

  void add(Sum& sum, Device& device, Arenas& arenas, bool may_ask_driver);
  static void ask_driver(Arena& arena, Known& known);

  For purpose_;
  Snapshot process_;
  Stopwatch age_;
  // By the arena's serial.
  std::map<std::uint64_t, Known> known_;
  std::map<std::uint64_t, Known> known_before_;
};

}  // namespace warmpool::inspect
