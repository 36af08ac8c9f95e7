// The blocks that a log frees without having allocated them, because it began after the program
// did. They count as allocated at the log's start.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "record/trace/recording.hpp"

namespace warmpool {

class EarlierBlocks {
 public:
  // `allocation` stands just before the block's free, which is on `line`. Returns false if there
  // has been an earlier block at its address.
  bool add(const RecordedEvent& allocation, std::size_t line);

  // Moves those allocations to the start. Throws TraceFault if the log had used one of the
  // addresses before, since that free is a second one.
  void finish(Recording& recording, const char* noun) const;

 private:
  struct Block {
    std::uint32_t number = 0;
    std::size_t line = 0;
  };

  void refuse_second_frees(const Recording& recording, const char* noun) const;

  std::map<std::pair<std::uint16_t, std::uint64_t>, Block> blocks_;  // By pool and address.
  std::size_t first_line_ = 0;
};

}  // namespace warmpool
