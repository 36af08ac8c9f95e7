// A snapshot as a file. docs/statistics.md describes the format.
#pragma once

#include <cstddef>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool {

inline constexpr std::size_t kLargestSnapshotFile = std::size_t{256} << 20;
// Blocks and reserved ranges, in all pools together.
inline constexpr std::size_t kMostSnapshotBlocks = 4'000'000;

class SnapshotError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The result is ASCII. Bytes that are not UTF-8 become U+FFFD. With too many blocks to be read
// again, it has the tables alone.
std::string to_json(const Snapshot& snapshot);

// Both throw SnapshotError, naming the file and the cause. In the result every label index is
// valid, the first label is empty, a latency has all its buckets, and no range passes the last
// address. Whether the figures add up is not checked.
Snapshot read_snapshot(const std::filesystem::path& path);
Snapshot parse_snapshot(std::string_view text, const std::filesystem::path& origin);

// Tells a snapshot from a trace by its first bytes. False if it cannot be read.
bool is_snapshot(const std::filesystem::path& path);

}  // namespace warmpool
