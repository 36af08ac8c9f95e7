#include "pool/backing/whole_backing.hpp"

#include <algorithm>
#include <tuple>

#include "pool/backing/backings.hpp"
#include "pool/backing/block_age.hpp"

namespace warmpool {

WholeBacking::WholeBacking(const BackingSite& site, const WholeBlocks::Source& source,
                           bool keeps_blocks)
    : BackingStore(site, {.name = "whole", .fit = Fit::whole, .keeps_blocks = keeps_blocks}),
      blocks_(parts_.context, parts_.footprint, source) {
  parts_.blocks.expect_sparse();
}

Extent WholeBacking::reuse(const Request& request, StreamHeap& stream, Reach reach) {
  const auto shared = shared_.lock();
  if (const Extent block = stream.lock()->take(request)) return block;
  SpanHeap& heap = shared->zones[request.zone()];
  shared->gather_for(request, stream, std::max(reach, Reach::usual));
  const Span* span = heap.find(request);
  return span != nullptr ? heap.cut(span->extent.begin, span->extent).extent : Extent{};
}

Extent WholeBacking::grow(const Request& request, const std::shared_ptr<StreamHeap>& /*stream*/,
                          const Leeway& leeway) {
  if (leeway.means != Means::none) finish_ordered_frees();
  Extent block = allocate_within(request, leeway.most);
  // Cached blocks of other sizes make room. The driver packs small blocks together, so how many
  // it takes is not known beforehand.
  while (!block && leeway.means != Means::none) {
    const Bytes reserved = parts_.footprint.reserved();
    const Bytes room = parts_.footprint.room();
    if (request.padded() > reserved + room) break;
    const Bytes excess = std::max(left_of(request.padded(), room),
                                  left_of(reserved + request.padded(), leeway.most));
    // A kernel may be waiting for the thread that allocates.
    if (!releases_at_once() && leeway.means != Means::wait_for_device) break;
    if (release({left_of(reserved, excess != 0 ? excess : kTract),
                 releases_at_once() ? Patience::never_wait : Patience::may_wait}) == 0)
      break;
    block = allocate_within(request, leeway.most);
  }
  // The driver puts blocks of any size side by side, so every tract has the finest grain.
  if (block) parts_.blocks.prepare({block.begin, kUnit}, kTinyZone);
  return block;
}

Bytes WholeBacking::release(const Release& release) {
  const bool may_wait = release.patience == Patience::may_wait;
  if (!may_wait && !blocks_.can_free_async()) return 0;
  const auto free = [&](Extent block) {
    may_wait ? blocks_.free(block.begin) : blocks_.free_async(block.begin);
    // The driver holds up other threads while it unmaps, so idle blocks go one at a time.
    if (!may_wait && release.idle_for && releases_at_once()) blocks_.finish_frees();
  };
  const Bytes released = give_back([&] { return take_finished(release); }, free);
  if (!may_wait && released != 0 && releases_at_once()) blocks_.finish_frees();
  return released;
}

Extent WholeBacking::allocate_within(const Request& request, Bytes most) {
  const std::lock_guard lock(mutex_);
  if (request.padded() > left_of(most, parts_.footprint.reserved())) return {};
  return blocks_.allocate(request);
}

// Hits leave no mark of their frees, and of unmarked blocks the largest go first.
std::vector<Extent> WholeBacking::take_finished(const Release& release) {
  struct Candidate {
    std::uint64_t age;
    Extent block;
  };
  const auto now = IdleClock::Clock::now();
  std::vector<Candidate> candidates;
  const auto shared = shared_.lock();
  for (const Zone zone : kAllZones) {
    for (const Span& span : shared->zones[zone].spans()) {
      if (release.idle_for && !shared->idle.is_older(span.extent, *release.idle_for, now)) continue;
      candidates.push_back(
          {age_of_block(span.extent.size, blocks_.frees_since(span.extent.begin)), span.extent});
    }
  }
  std::ranges::sort(candidates, [](const Candidate& a, const Candidate& b) {
    return std::tie(a.age, a.block.size) > std::tie(b.age, b.block.size);
  });
  Bytes wanted = left_of(parts_.footprint.reserved(), release.keep);
  std::vector<Extent> blocks;
  for (const auto& [age, block] : candidates) {
    if (wanted == 0) break;
    blocks.push_back(block);
    shared->zones[zone_of(block.size)].cut(block.begin, block);
    wanted = left_of(wanted, block.size);
  }
  return blocks;
}

std::unique_ptr<BackingStore> make_whole_backing(BackingSite& site) {
  return std::make_unique<WholeBacking>(site, WholeBlocks::device_memory(site.parts.context));
}

}  // namespace warmpool
