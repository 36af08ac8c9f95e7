#include <algorithm>

#include "base/text.hpp"
#include "stats/top/pages.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

// GPUs stand side by side where each can have this many columns.
constexpr std::size_t kNarrowestTile = 64;
constexpr std::size_t kTileGap = 3;
constexpr std::size_t kTallestChart = 8;
constexpr std::size_t kScaleWidth = 6;

bool is_nearly_full(const PhysicalGpu& gpu) {
  return gpu.total_bytes != 0 && gpu.used_bytes() > gpu.total_bytes - gpu.total_bytes / 10;
}

StyledLine gpu_title(const PhysicalGpu& gpu, std::size_t columns) {
  StyledLine line;
  if (gpu.index) line.add(formatted("GPU {}  ", *gpu.index), Style::strong);
  line.add(gpu.uuid.empty() ? gpu.key : shortened(gpu.bus_id, 16), Style::strong).add("  ");
  std::string uuid = shortened(gpu.uuid, 40);
  if (line.width() + gpu.name.size() + 2 + uuid.size() > columns) uuid = short_uuid(gpu);
  const std::size_t room = left_of(columns, line.width() + 2 + uuid.size());
  return line.add(shortened(gpu.name, room)).add("  ").add(uuid, Style::faint);
}

// The bar takes the room that `line` and the figures leave.
StyledLine with_bar(StyledLine line, const PhysicalGpu& gpu, const Canvas& canvas) {
  // The pools and the free bytes are read a moment apart, and the figures shown must add up.
  const std::uint64_t free = left_of(gpu.total_bytes, gpu.used_bytes());
  const std::string figures =
      formatted(" {:>5} free of {:>5}", gpu.free_bytes ? short_size(free) : "?",
                gpu.total_bytes != 0 ? short_size(gpu.total_bytes) : "?");
  const BarParts parts{gpu.live_bytes, left_of(gpu.reserved_bytes, gpu.live_bytes),
                       gpu.used_bytes() - gpu.reserved_bytes, gpu.total_bytes};
  line.add(bar(parts, left_of(canvas.size.columns, line.width() + figures.size()), canvas.glyphs));
  return line.add(figures, is_nearly_full(gpu) ? Style::alarm : Style::plain);
}

StyledLine gpu_in_a_line(const PhysicalGpu& gpu, const Canvas& canvas) {
  const std::vector<PhysicalGpu>& all = canvas.board.gpus();
  std::size_t widest = 0;
  for (const PhysicalGpu& each : all) widest = std::max(widest, width_of(short_name(each, all)));
  StyledLine line;
  if (std::ranges::any_of(all, [](const PhysicalGpu& each) { return each.index.has_value(); })) {
    line.add(gpu.index ? std::to_string(*gpu.index) : "", Style::strong).pad_to(3);
  }
  const std::size_t name_ends = line.width() + widest + 1;
  line.add(short_name(gpu, all), Style::strong).pad_to(name_ends);
  if (canvas.size.columns >= kNarrowestTile) {
    line.add(short_uuid(gpu), Style::faint).pad_to(name_ends + 13);
    line.add(trend(canvas.board.used_bytes_of(gpu), 8, canvas.glyphs), Style::cached).add(" ");
  }
  return with_bar(std::move(line), gpu, canvas);
}

StyledLines gpu_tile(const PhysicalGpu& gpu, const Canvas& canvas) {
  if (canvas.size.rows < 3) return {gpu_in_a_line(gpu, canvas)};
  StyledLines lines{
      gpu_title(gpu, canvas.size.columns),
      with_bar(StyledLine(formatted("{:>5} used ", short_size(gpu.used_bytes()))), gpu, canvas)};
  const ScreenSize size{std::min(canvas.size.rows - 2, kTallestChart), canvas.size.columns};
  const StyledLines history =
      scaled_chart(canvas.board.used_bytes_of(gpu), std::max(gpu.total_bytes, gpu.used_bytes()),
                   Style::cached, {canvas.board, canvas.glyphs, size});
  lines.insert(lines.end(), history.begin(), history.end());
  return lines;
}

}  // namespace

StyledLines scaled_chart(const Samples& samples, std::uint64_t top, Style style,
                         const Canvas& canvas) {
  const ChartFrame frame{0, top, left_of(canvas.size.columns, kScaleWidth + 1), canvas.size.rows};
  StyledLines lines;
  for (std::string& row : chart(samples, frame, canvas.glyphs)) {
    std::string scale = lines.size() + 1 == frame.rows ? "0" : "";
    if (lines.empty()) scale = short_size(top);
    lines.emplace_back(formatted("{:>5} |", scale), Style::faint).add(std::move(row), style);
  }
  return lines;
}

StyledLines gpu_panel(const Canvas& canvas) {
  const std::vector<PhysicalGpu>& gpus = canvas.board.gpus();
  if (gpus.empty() || canvas.size.rows == 0) return {};
  const std::size_t across = std::clamp<std::size_t>(
      (canvas.size.columns + kTileGap) / (kNarrowestTile + kTileGap), 1, gpus.size());
  const std::size_t down = (gpus.size() + across - 1) / across;
  const std::size_t step = (canvas.size.columns + kTileGap) / across;
  const Canvas tile{canvas.board, canvas.glyphs, {canvas.size.rows / down, step - kTileGap}};
  const std::size_t shown =
      down <= canvas.size.rows ? gpus.size() : (canvas.size.rows - 1) * across;

  StyledLines lines;
  for (std::size_t i = 0; i < shown; ++i) {
    const StyledLines drawn = gpu_tile(gpus[i], tile);
    if (i % across == 0) lines.resize(lines.size() + drawn.size());
    for (std::size_t row = 0; row < drawn.size(); ++row) {
      lines[lines.size() - drawn.size() + row].pad_to(i % across * step).add(drawn[row]);
    }
  }
  if (shown != gpus.size()) {
    lines.emplace_back(formatted("{} more GPUs need a larger window", gpus.size() - shown),
                       Style::faint);
  }
  return lines;
}

StyledLine bar_legend(const Glyphs& glyphs) {
  StyledLine line;
  line.add(std::string(glyphs.live), Style::live).add(" live  ");
  line.add(std::string(glyphs.cached), Style::cached).add(" cached  ");
  line.add(std::string(glyphs.outside), Style::outside).add(" outside  ");
  return line.add(std::string(glyphs.free), Style::faint).add(" free");
}

}  // namespace warmpool::command
