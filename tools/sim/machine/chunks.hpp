// Small blocks, which the driver cuts from chunks of `kGranularity` bytes.
#pragma once

#include <iterator>

#include "sim/machine/objects.hpp"

namespace warmpool::sim {

inline constexpr std::size_t kAlignment = 512;
inline constexpr std::size_t kLargestInChunk = kGranularity / 2;

// Empty if no chunk has room.
inline std::optional<CUdeviceptr> take_from_chunks(Chunks& chunks, std::size_t bytes) {
  bytes = round_up(bytes, kAlignment);
  for (auto& [begin, chunk] : chunks) {
    if (chunk.used_bytes + bytes > kGranularity) continue;
    if (const auto address = chunk.free.take(bytes, kAlignment)) {
      chunk.used_bytes += bytes;
      return address;
    }
  }
  return std::nullopt;
}

// Returns the new chunk's first block.
inline CUdeviceptr add_chunk(Chunks& chunks, CUdeviceptr begin, std::size_t block_bytes) {
  const std::size_t used = round_up(block_bytes, kAlignment);
  chunks.emplace(begin, Chunk{{begin + used, kGranularity - used}, used});
  return begin;
}

// If the block was its chunk's last, removes the chunk and returns the chunk's address.
inline std::optional<CUdeviceptr> give_to_chunks(Chunks& chunks, CUdeviceptr address,
                                                 std::size_t bytes) {
  bytes = round_up(bytes, kAlignment);
  const CUdeviceptr begin = std::prev(chunks.upper_bound(address))->first;
  Chunk& chunk = chunks.at(begin);
  chunk.free.give(address, bytes);
  chunk.used_bytes -= bytes;
  if (chunk.used_bytes > 0) return std::nullopt;
  chunks.erase(begin);
  return begin;
}

}  // namespace warmpool::sim
