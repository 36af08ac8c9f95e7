#include "preload/service/cache_bound.hpp"

#include <algorithm>

#include "memory/host.hpp"

namespace warmpool::preload::service {
namespace {

// Memory that could not go back is looked at again after this many frees, or the last one.
constexpr unsigned kFreesPerLook = 64;

}  // namespace

CacheBound::Counts& CacheBound::counts_of(const Arena& arena) {
  if (counts_.arena < arena.serial()) counts_ = {arena.serial(), {}};
  return counts_;
}

void CacheBound::add_live(const Arena& arena, Bytes bytes, Bytes slack) {
  const std::lock_guard lock(mutex_);
  Counts& counts = counts_of(arena);
  counts.live += bytes;
  counts.slack += slack;
  counts.peak = std::max(counts.peak, counts.live);
  counts.peak_without_slack = std::max(counts.peak_without_slack, counts.live - counts.slack);
}

void CacheBound::remove_live(const Arena& arena, Bytes bytes, Bytes slack) {
  const std::lock_guard lock(mutex_);
  Counts& counts = counts_of(arena);
  counts.live = left_of(counts.live, bytes);
  counts.slack = left_of(counts.slack, slack);
}

Request CacheBound::request_for(const Arena& arena, Bytes bytes, bool may_have_slack) {
  const Bytes size = whole_block_for(bytes);
  const std::lock_guard lock(mutex_);
  const Counts& counts = counts_of(arena);
  const Bytes live = counts.live + size;
  Request request{.size = size,
                  .slack_in_peak = std::max(counts.peak, live) -
                                   std::max(counts.peak_without_slack, live - counts.slack)};
  if (size > kLargestSmall) {
    request.most_slack =
        may_have_slack ? slack_allowed(size, counts.slack, arena.context().device_bytes) : 0;
  }
  return request;
}

void CacheBound::enforce(Arena& arena, Patience patience) {
  Bytes allowance = 0;
  {
    const std::lock_guard lock(mutex_);
    Counts& counts = counts_of(arena);
    const Bytes reserved = arena.footprint().reserved();
    allowance = counts.allowance.review(reserved);
    if (arena.kind().home != Home::device)
      allowance = std::min(allowance, Allowance::most_on_host(host::total_bytes()));
    if (++counts.frees_since_look >= kFreesPerLook || counts.live == 0) counts.fixed = 0;
    if (left_of(reserved, counts.live + counts.fixed) <= allowance) return;
  }
  const Stats now = arena.stats();
  const Bytes in_use = now.live_bytes + now.graph_bytes;
  const Bytes keep = in_use + Allowance::to_keep(allowance);
  const bool is_past = now.reserved_bytes > in_use + allowance;
  const Bytes released = is_past ? arena.trimmer.shrink(keep, patience) : 0;
  // What a wait would have released is not stuck.
  const Bytes stuck =
      is_past && patience == Patience::may_wait ? left_of(now.reserved_bytes, released + keep) : 0;

  const std::lock_guard lock(mutex_);
  Counts& counts = counts_of(arena);
  counts.allowance.gave_back(released);
  counts.fixed = left_of(in_use, counts.live) + stuck;
  counts.frees_since_look = 0;
}

}  // namespace warmpool::preload::service
