// The blocks of a recorded trace, with each thread's events still encoded.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/trace/fault.hpp"
#include "formats/trace/input.hpp"
#include "record/trace/recording.hpp"

namespace warmpool {

// Takes values from the start of a block's bytes. Throws TraceFault.
class BlockReader {
 public:
  explicit BlockReader(std::string_view bytes = {}) : rest_(bytes) {}

  std::uint8_t byte() {
    if (rest_.empty()) damaged();
    const auto value = static_cast<std::uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return value;
  }

  std::uint64_t number(std::uint64_t most = UINT64_MAX) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint8_t part = byte();
      value |= std::uint64_t{part & 0x7fU} << shift;
      if (value > most) break;
      if (part < 0x80) return value;
    }
    damaged();
  }

  std::string_view bytes();

  [[nodiscard]] bool is_at_end() const { return rest_.empty(); }

  [[noreturn]] static void damaged();

 private:
  std::string_view rest_;
};

struct EventBlock {
  std::size_t number = 0;  // The block's number in the file, for messages.
  std::size_t events = 0;
  std::string times;
  std::string fields;
};

struct TraceBlocks {
  Recording recording;  // Only its command, flags and pools are filled in.
  std::unordered_map<std::uint32_t, Label> labels;
  std::vector<std::vector<EventBlock>> threads;
  std::vector<std::string> thread_names;  // In the order of `threads`; either may be the longer.
  std::size_t events = 0;
  double nanoseconds_per_tick = 1;
  std::uint64_t mark = 0;  // Nothing is missing before this tick.
};

// Reads up to the last whole block. Throws TraceFault.
TraceBlocks read_blocks(TraceInput& input);

}  // namespace warmpool
