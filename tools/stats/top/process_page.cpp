#include <algorithm>

#include "stats/figures.hpp"
#include "stats/top/pages.hpp"
#include "stats/trouble.hpp"
#include "stats/views.hpp"

namespace warmpool::command {
namespace {

StyledLines live_chart(const Canvas& canvas, const Process& process, const PoolSnapshot& pool) {
  const Samples& samples = canvas.board.history_of(process, pool).live_bytes;
  const std::uint64_t top =
      std::max(*std::ranges::max_element(samples), pool.limit_bytes.value_or(0));
  const ScreenSize size{std::clamp<std::size_t>(canvas.size.rows / 6, 2, 10), canvas.size.columns};
  StyledLines lines = scaled_chart(samples, top, Style::live, {canvas.board, canvas.glyphs, size});
  lines.insert(lines.begin(), {StyledLine(), StyledLine("live memory of " + memory_of(pool))});
  return lines;
}

}  // namespace

StyledLines process_page(const Canvas& canvas, const Process& process, const Process& named,
                         bool all) {
  const TextForm form{all, canvas.size.columns};
  StyledLines page;
  for (const StyledLine& line : process_lead(named, form)) {
    const Style style = line.parts().empty() ? Style::plain : line.parts().front().style;
    append_text(page, line.text() + '\n', form.columns, style);
  }
  if (const PoolSnapshot* const pool = main_pool(process)) {
    const StyledLines history = live_chart(canvas, process, *pool);
    page.insert(page.end(), history.begin(), history.end());
  }
  // The page scrolls, so it need not leave out holders.
  append_text(page, pools_text(named, form, SIZE_MAX), form.columns);
  return page;
}

}  // namespace warmpool::command
