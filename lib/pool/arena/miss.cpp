#include "pool/arena/miss.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <utility>

namespace warmpool {
namespace {

// Other threads may take what a round of waiting has freed, so a miss waits for several rounds.
constexpr int kRoundsOfFences = 16;
constexpr int kRoundsUnderPressure = 8;

// The pool moves idle pages rather than take this last share of the device.
constexpr Bytes kLastShareOfDevice = 20;

constexpr Bytes kNoCeiling = Footprint::kNoLimit;

}  // namespace

Miss::Miss(MissSite& site, Lane& lane, const Request& request, Effort effort)
    : site_(site),
      tiers_(site.tiers),
      finisher_(site.finisher),
      parts_(tiers_.parts),
      lane_(lane),
      stream_(*lane.stream()),
      request_(request),
      effort_(effort) {}

Extent Miss::run() {
  struct Step {
    Extent (Miss::*take)();
    Effort least_effort;
  };
  static constexpr std::array kSteps = {
      Step{&Miss::take_finished_memory, Effort::no_growth},
      Step{&Miss::wait_for_warm_up, Effort::full},
      Step{&Miss::recover_stranded_memory, Effort::full},
      Step{&Miss::recover_unnamed_frees_early, Effort::full},
      Step{&Miss::grow_while_ample, Effort::no_wait},
      Step{&Miss::take_from_busy_streams, Effort::no_growth},
      Step{&Miss::wait_briefly, Effort::full},
      Step{&Miss::grow_within_bound, Effort::no_wait},
      Step{&Miss::rearrange, Effort::full},
      Step{&Miss::wait_while_streams_progress, Effort::full},
      Step{&Miss::recover_unnamed_frees, Effort::full},
      Step{&Miss::grow_past_bound, Effort::full},
      Step{&Miss::wait_for_everything, Effort::full},
  };
  for (const Step& step : kSteps) {
    if (effort_ < step.least_effort) continue;
    const Extent block = (this->*step.take)();
    if (!block) continue;
    assert(fits(parts_.fit, block, request_));
    // The growth was measured against this peak, so the statistics must show it.
    if (live_with_block_ > parts_.budget.peak_live()) {
      tiers_.shared.lock()->streams.raise_peak(live_with_block_);
    }
    tiers_.keep_leases_within_room();
    return block;
  }
  return {};
}

Extent Miss::take_finished_memory() {
  const Bytes ample = site_.ample.load(std::memory_order_relaxed);
  if (fits_under(std::min(ample, parts_.footprint.limit()))) first_reach_ = Reach::sparing;
  return take_finished(first_reach_);
}

Extent Miss::wait_for_warm_up() {
  return site_.warm_up.wait() ? take_finished(first_reach_) : Extent{};
}

Extent Miss::recover_stranded_memory() {
  if (finisher_.stranded() <= parts_.budget.most()) return {};
  finisher_.wait_for_all_streams();
  return take_finished(first_reach_);
}

// A program that allocates without a stream expects its frees to wait for the device, as cudaFree
// does. So the wait for those that were spared it comes before the pool passes its ample size.
Extent Miss::recover_unnamed_frees_early() {
  if (stream_.kind != StreamKind::streamless || finisher_.stranded() == 0) return {};
  return wait_for_unnamed_frees(ceilings().ample) ? take_finished(first_reach_) : Extent{};
}

Extent Miss::grow_while_ample() {
  // While a warm-up has been enough, busy streams share their last memory rather than grow.
  if (parts_.warm() != 0 && parts_.warm() >= parts_.footprint.reserved()) return {};
  const Bytes ceiling = std::min(ceilings().ample, ceilings().unmoved);
  return fits_under(ceiling) ? grow(ceiling, ceiling, Means::none) : Extent{};
}

Extent Miss::take_from_busy_streams() {
  if (first_reach_ == Reach::sparing) {
    if (const Extent block = take_finished(Reach::lending)) return block;
  }
  lane_.flush();
  // With less effort, no later step looks further.
  return take_finished(effort_ < Effort::full ? Reach::all : Reach::usual);
}

// When the host is far ahead of the device, growth would gain it nothing.
Extent Miss::wait_briefly() {
  if (fits_under(ceilings().ample)) return {};
  return retry_as_fences_finish(&stream_, request_.size, InFlight::kBriefPatience,
                                [&] { return take_finished(Reach::usual); });
}

Extent Miss::grow_within_bound() {
  return grow(ceilings().unmoved, ceilings().unmoved, Means::none);
}

Extent Miss::rearrange() { return gather_and_grow(ceilings().bound, Means::rearrange); }

Extent Miss::wait_while_streams_progress() {
  if (fits_under(ceilings().bound)) return {};
  finisher_.fence(stream_);
  // A wait is no use unless the memory in flight is why the pool would pass its bound.
  const Bytes excess = left_of(parts_.footprint.reserved() + request_.size, ceilings().bound);
  return retry_as_fences_finish(nullptr, std::min(excess, request_.size), InFlight::kLongPatience,
                                [&] { return rearrange(); });
}

Extent Miss::recover_unnamed_frees() {
  if (fits_under(ceilings().bound)) return {};
  return wait_for_unnamed_frees(ceilings().bound, put_off_bytes()) ? rearrange() : Extent{};
}

// What other threads' waits have kept from being fenced. A wait for it cannot time out, so it
// counts only just after such a wait has ended, which shows that no kernel was waiting for the
// host.
Bytes Miss::put_off_bytes() {
  if (!parts_.events.gate().has_ended_a_wait_within(InFlight::kLongPatience)) return 0;
  const auto shared = tiers_.shared.lock();
  const std::optional<Bytes> in_heaps = shared->streams.put_off_bytes();
  return in_heaps ? *in_heaps + shared->pending.bytes() : 0;
}

// Waits only if those frees, with `more` bytes that are as far out of reach, are why the pool would
// pass the ceiling. See Note [Unnamed frees].
bool Miss::wait_for_unnamed_frees(Bytes ceiling, Bytes more) {
  if (fits_under(ceiling)) return false;
  const Bytes needed = std::max(request_.size, kTract);
  const Bytes excess = left_of(parts_.footprint.reserved() + needed, ceiling);
  if (tiers_.shared.lock()->streams.unnamed_bytes() + more < std::min(excess, needed)) return false;
  finisher_.wait_for_all_streams();
  return true;
}

// Only the limit or a lack of room can make this wait for the device.
Extent Miss::grow_past_bound() { return gather_and_grow(kNoCeiling, Means::wait_for_device); }

// The limit or the device is in the way, so the only other answer is an error.
Extent Miss::wait_for_everything() {
  bool waited_for_graphs = false;
  for (int round = 0; round < kRoundsUnderPressure; ++round) {
    if (const Extent block = round != 0 ? grow_past_bound() : Extent{}) return block;
    if (site_.warm_up.wait() || finisher_.wait_for_news_of_graphs()) continue;
    // A destroyed graph's memory returns only once its last launch has ended. Read first: a graph
    // may go at any time.
    const Bytes may_return = tiers_.graphs.bytes();
    if (const Bytes room = tiers_.available(); request_.size > room) {
      // Any other wait would only delay the error, or never end.
      if (request_.size > room + may_return || std::exchange(waited_for_graphs, true)) break;
      finisher_.wait_for_all_streams();
      continue;
    }
    finisher_.fence(stream_);
    finisher_.fence_attached_streams();
    if (const Extent block = retry_as_fences_finish(nullptr, 0, InFlight::Duration::max(),
                                                    [&] { return grow_past_bound(); })) {
      return block;
    }
    if (tiers_.has_unfinished() || (may_return != 0 && !std::exchange(waited_for_graphs, true))) {
      finisher_.wait_for_all_streams();
    }
    site_.trimmer.wait_for_memory_in_transit();
  }
  return {};
}

Extent Miss::take_finished(Reach reach) {
  if (!tiers_.backing->traits.keeps_blocks) return {};
  // A poor fit in the stream's own heap must not win over a good one in the shared heap.
  if (request_.zone() == kLargeZone &&
      (request_.most_slack || parts_.has_holes.load(std::memory_order_relaxed))) {
    const auto shared = tiers_.shared.lock();
    stream_.lock()->surrender(kLargeZone, shared->zones[kLargeZone]);
  }
  // The thread cache is not flushed: if each miss emptied it, it would never get the memory that it
  // needs.
  if (const Extent block = stream_.lock()->take(request_)) return block;
  tiers_.collect_from_graphs();
  return tiers_.backing->reuse(request_, stream_, reach);
}

Extent Miss::gather_and_grow(Bytes most, Means means) {
  tiers_.collect_from_graphs();
  tiers_.shared.lock()->streams.drain_caches();
  // In the first round the stream keeps its spans, whose pages can move with no wait. But a page
  // may be free partly in the stream's heap and partly elsewhere, and whole blocks make room only
  // from the shared heap.
  for (const StreamHeap* spared : {&stream_, static_cast<StreamHeap*>(nullptr)}) {
    tiers_.shared.lock()->gather_all(spared);
    if (const Extent block = tiers_.backing->reuse(request_, stream_, Reach::all)) return block;
    if (const Extent block = grow(ceilings().unmoved, most, means)) return block;
  }
  return {};
}

Extent Miss::grow(Bytes preferred, Bytes most, Means means) {
  const DriverWork before = own_driver_work;
  const Extent block =
      tiers_.backing->grow(request_, lane_.stream(),
                           {.preferred = preferred,
                            .most = most,
                            .leave_free = parts_.context.device_bytes / kLastShareOfDevice,
                            .means = means,
                            .apart = several_threads_,
                            .for_warm_up = effort_ == Effort::warm_up});
  if (!block) return {};
  if (effort_ != Effort::warm_up) parts_.footprint.times.note_growth(own_driver_work.since(before));
  tiers_.review_budget();
  return block;
}

// Waits only while at least `least` bytes are in flight, not counting those of `except`.
template <typename Retry>
Extent Miss::retry_as_fences_finish(const StreamHeap* except, Bytes least,
                                    InFlight::Duration patience, Retry retry) {
  for (int round = 0; round < kRoundsOfFences; ++round) {
    InFlight flight = tiers_.shared.lock()->in_flight(except);
    if (left_of(flight.bytes(), stranded_) < least || !flight.await_progress(patience)) break;
    do {
      if (const Extent block = retry()) return block;
    } while (flight.await_progress(patience));
  }
  return {};
}

const Ceilings& Miss::ceilings() {
  if (ceilings_) return *ceilings_;
  // A warm-up takes what it was asked for, and a backing that keeps nothing has nothing to reuse.
  if (effort_ == Effort::warm_up || !tiers_.backing->traits.keeps_blocks) {
    return ceilings_.emplace(Ceilings{kNoCeiling, kNoCeiling, kNoCeiling});
  }
  Usage usage;
  {
    const auto shared = tiers_.shared.lock();
    usage = shared->streams.usage();
    stranded_ = std::min(finisher_.stranded(), shared->pending.bytes());
  }
  several_threads_ = usage.threads > 1;
  live_with_block_ = usage.live + request_.size;
  const Demand demand{.peak_live = left_of(std::max(parts_.budget.peak_live(), live_with_block_),
                                           request_.slack_in_peak),
                      .warm = parts_.warm(),
                      .out_of_reach = tiers_.graphs.bytes() + stranded_,
                      .several_threads = several_threads_,
                      .allocations = usage.allocations,
                      .page_moves = parts_.footprint.moves()};
  // Only pages move. The whole backing would give memory back, and soon take it again.
  const bool whole = parts_.fit == Fit::whole;
  Ceilings& found = ceilings_.emplace(
      ceilings_for(demand, {.reuse_needs_finished = parts_.kind.reuse_needs_finished,
                            .compact = parts_.settings.compact && !whole}));
  if (whole) found.unmoved = found.bound;
  site_.ample.store(found.ample, std::memory_order_relaxed);
  site_.bound.store(found.bound, std::memory_order_relaxed);
  return found;
}

bool Miss::fits_under(Bytes ceiling) const {
  // A small block may need a new tract.
  return std::max(request_.size, kTract) <= left_of(ceiling, parts_.footprint.reserved());
}

}  // namespace warmpool
