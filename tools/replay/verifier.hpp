#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "replay/gpu.hpp"

namespace warmpool::command {

// Finds blocks whose first or last word changed while they were live.
class Verifier {
 public:
  explicit Verifier(std::size_t blocks) : entries_(blocks) {}

  // Both queue work on `stream`, which is null for pinned memory, and ignore blocks under a word.
  void mark(std::uint32_t block, void* address, std::size_t bytes, const GpuStream* stream);
  void read_back(std::uint32_t block, const void* address, std::size_t bytes,
                 const GpuStream* stream);

  // Counts among the blocks marked since the last call. All of them must have been read back, and
  // their streams waited for.
  std::uint64_t count_corrupt();

 private:
  using Word = std::uint32_t;

  struct Entry {
    Word pattern = 0;
    Word first = 0;
    Word last = 0;
  };

  std::vector<Entry> entries_;  // For each block.
  std::uint32_t marks_ = 0;
};

}  // namespace warmpool::command
