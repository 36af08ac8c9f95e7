// A cell is one workload, measured on a fresh allocator.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/allocator.hpp"

namespace warmpool::bench {

/// A cell's results by name. Empty if the cell does not apply to the allocator.
using Figures = std::map<std::string, double>;

/// Adds the peak of live bytes, and the allocator's peak of reserved bytes if it keeps one.
inline void add_peaks(Figures& figures, Allocator& allocator, std::size_t peak_live_bytes) {
  figures["peak_live_bytes"] = static_cast<double>(peak_live_bytes);
  if (const auto reserved = allocator.peak_reserved_bytes()) {
    figures["peak_reserved_bytes"] = static_cast<double>(*reserved);
  }
}

struct Trial {
  const Contender& contender;
  /// About how long a pass should take, in cells that choose their own length.
  std::chrono::milliseconds pass_time;
};

struct Cell {
  std::string name;  ///< "family/case"
  std::function<Figures(const Trial&)> run;
};

using Cells = std::vector<Cell>;

void add_churn_cells(Cells& cells);
void add_handoff_cells(Cells& cells);
void add_trace_cells(Cells& cells, const std::filesystem::path& folder);
void add_turn_cells(Cells& cells);
void add_scattered_cells(Cells& cells);
void add_live_cells(Cells& cells);
void add_pinned_cells(Cells& cells);
void add_managed_cells(Cells& cells);
void add_copy_cells(Cells& cells);
void add_sort_cells(Cells& cells);
void add_warmed_cells(Cells& cells);
void add_observed_cells(Cells& cells);
void add_tail_cells(Cells& cells);
void add_stream_cells(Cells& cells);
void add_threaded_stream_cells(Cells& cells);

}  // namespace warmpool::bench
