// A snapshot as JSON. docs/formats.md describes the format.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool {

// The limit counts the blocks and reserved ranges of all pools together.
inline constexpr std::size_t kMostSnapshotBlocks = 4'000'000;

class SnapshotError : public std::runtime_error {
 public:
  // `origin` names the file or process that the snapshot came from.
  SnapshotError(std::string_view origin, std::string_view cause);
};

// The result is ASCII. Bytes that are not UTF-8 become U+FFFD. A snapshot with more than
// kMostSnapshotBlocks could not be read again, so only its tables are written.
std::string to_json(const Snapshot& snapshot);

// The library needs this because another copy of it hands over the default pools' snapshot as JSON.
// Throws SnapshotError. In the result every label index is valid, the first label is empty, a
// latency has all its buckets, and no range passes the last address. The figures may not add up.
Snapshot parse_snapshot(std::string_view text, std::string_view origin);

}  // namespace warmpool
