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

  // Both queue their work on `stream`. If that is null, the host touches the block itself. Blocks
  // smaller than a word are ignored.
  void mark(std::uint32_t block, void* address, std::size_t bytes, const GpuStream* stream);
  void read_back(std::uint32_t block, const void* address, const GpuStream* stream);

  // Counts the corrupt blocks among those marked since the last call. All of them must have been
  // read back, and their streams waited for.
  std::uint64_t count_corrupt();

 private:
  using Word = std::uint32_t;

  struct Entry {
    std::size_t words = 0;
    Word pattern = 0;
    Word first = 0;
    Word last = 0;
  };

  std::vector<Entry> entries_;  // There is one for each block of the trace.
  std::uint32_t marks_ = 0;
};

}  // namespace warmpool::command
