// The pages of `top`. Each lies between the title and the line of keys.
#pragma once

#include "stats/top/board.hpp"
#include "term/screen.hpp"

namespace warmpool::command {

struct Canvas {
  const Board& board;
  const Glyphs& glyphs;
  ScreenSize size;
};

// Takes at most the canvas's rows. The more rows there are for each GPU, the more it shows.
StyledLines gpu_panel(const Canvas& canvas);

// A chart from zero to `top`, with its scale at the left.
StyledLines scaled_chart(const Samples& samples, std::uint64_t top, Style style,
                         const Canvas& canvas);

// The GPUs, the processes in this order, and the diagnosis of the selected one. `first_row` is the
// table's first row on the screen, and moves to keep the selection there.
StyledLines overview_page(const Canvas& canvas, const std::vector<const Process*>& processes,
                          const Process* selected, std::size_t& first_row);

// These two may be longer than the canvas. `process` is of the board, and `named` is its copy with
// source lines.
StyledLines process_page(const Canvas& canvas, const Process& process, const Process& named,
                         bool all);
StyledLines help_page(const Canvas& canvas);

// Says what the parts of a bar are.
StyledLine bar_legend(const Glyphs& glyphs);

}  // namespace warmpool::command
