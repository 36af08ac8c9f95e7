#include "pool/leak_report.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kMostListed = 20;

}  // namespace

void report_leaks(Arena& arena, const char* when) {
  std::vector<Extent> blocks = arena.live_blocks_as_requested();
  if (blocks.empty()) return;
  std::sort(blocks.begin(), blocks.end(), [](Extent a, Extent b) {
    return a.size != b.size ? a.size > b.size : a.begin < b.begin;
  });
  Bytes total = 0;
  for (const Extent block : blocks) total += block.size;
  std::string text = count_of(blocks.size(), "block") + " leaked " + when + " on device " +
                     std::to_string(arena.context().device) + ", " + to_text(total) + " in all";
  for (std::size_t i = 0; i < std::min(blocks.size(), kMostListed); ++i) {
    text += "\n  " + std::to_string(blocks[i].size) + " bytes at " + to_text(blocks[i].begin);
  }
  if (blocks.size() > kMostListed)
    text += "\n  and " + std::to_string(blocks.size() - kMostListed) + " more, none larger";
  log::write(LogLevel::warn, text);
}

}  // namespace warmpool
