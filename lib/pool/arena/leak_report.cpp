#include "pool/arena/leak_report.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kMostListed = 20;

std::vector<Extent> live_blocks_as_requested(Arena& arena) {
  std::vector<Extent> live;
  for (const Extent block : arena.blocks().live_blocks()) {
    // Nothing lies behind a block that a reset has freed.
    const Extent exact = arena.backing().memory_behind(block).allocation.overlap(block);
    if (exact) live.push_back(exact);
  }
  return live;
}

}  // namespace

void report_leaks(Arena& arena, const char* when) {
  std::vector<Extent> blocks = live_blocks_as_requested(arena);
  if (blocks.empty()) return;
  std::sort(blocks.begin(), blocks.end(), [](Extent a, Extent b) {
    return a.size != b.size ? a.size > b.size : a.begin < b.begin;
  });
  Bytes total = 0;
  for (const Extent block : blocks) total += block.size;
  std::string text =
      formatted("{} leaked {} on device {}, {} in all", count_of(blocks.size(), "block"), when,
                arena.context().device, to_text(total));
  for (std::size_t i = 0; i < std::min(blocks.size(), kMostListed); ++i) {
    text += formatted("\n  {} bytes at {}", blocks[i].size, to_text(blocks[i].begin));
  }
  if (blocks.size() > kMostListed)
    text += formatted("\n  and {} more, none larger", blocks.size() - kMostListed);
  log::write(LogLevel::warn, text);
}

}  // namespace warmpool
