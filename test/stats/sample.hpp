#pragma once

#include <string>

#include "formats/snapshot/file.hpp"

namespace warmpool {

inline constexpr const char* kSample = SAMPLES "snapshot-v1.json";
// It has the figures of version 1's sample, and a managed pool.
inline constexpr const char* kSampleOfVersion2 = SAMPLES "snapshot-v2.json";
inline constexpr const char* kNastyText = "</script>\"a\\\"\nb\x1b[2J\xc2\x9b\xff";

inline Snapshot sample() { return read_snapshot(kSample); }

// With that text in each place that a user can fill.
inline Snapshot nasty_sample() {
  Snapshot snapshot = sample();
  snapshot.error = snapshot.host = snapshot.command = snapshot.job = kNastyText;
  snapshot.labels[1].tag = kNastyText;
  snapshot.labels[2] = {kNastyText, {kNastyText, kNastyText}};
  PoolSnapshot& pool = snapshot.pools[0];
  pool.device_name = pool.backing = pool.streams[0].name = pool.driver_calls[0].name = kNastyText;
  pool.device_uuid = pool.device_bus_id = kNastyText;
  return snapshot;
}

inline bool can_drive_a_terminal(const std::string& text) {
  return text.find_first_of(std::string("\x1b\r\b\a\xff\0", 6)) != std::string::npos ||
         text.find("\xc2\x9b") != std::string::npos;
}

}  // namespace warmpool
