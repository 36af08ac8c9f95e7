// The orders in which `top` lists processes.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "stats/top/board.hpp"

namespace warmpool::command {

enum class SortKey { state, reserved, live, allocations, gpu, pid };

inline constexpr std::array<std::string_view, 6> kSortKeyNames = {"state",    "reserved", "live",
                                                                  "allocs/s", "GPU",      "PID"};

struct ProcessOrder {
  SortKey key = SortKey::state;
  bool reversed = false;
};

// The worst state, the largest figure, and the lowest bus id or PID come first. Among equals, the
// process that has reserved more does.
std::vector<const Process*> sorted_processes(const Board& board, ProcessOrder order);

}  // namespace warmpool::command
