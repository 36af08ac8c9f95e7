#include "pool/arena/refusals.hpp"

#include "base/text.hpp"
#include "pool/arena/arena.hpp"
#include "pool/arena/census_taker.hpp"
#include "pool/diagnosis/diagnosis.hpp"
#include "record/retry.hpp"

namespace warmpool {
namespace {

// A program that runs out again and again spends only this share of its time on long counts.
constexpr std::chrono::milliseconds kQuickCount{1};
constexpr int kShareOfTime = 50;

}  // namespace

std::string Refusals::explain(Bytes bytes) {
  const bool is_failure = !retry::is_expected();
  if (is_failure) count_.fetch_add(1, std::memory_order_relaxed);
  const std::string what =
      diagnosis::request_text(
          {.kind = parts_.kind.kind, .device = parts_.context.device, .asked_bytes = bytes}) +
      ": ";
  if (bytes > kLargestBlock) {
    return formatted("{}the largest block is {}\n  check the size for a negative number", what,
                     to_text(kLargestBlock));
  }
  const diagnosis::Situation situation = situation_for(bytes);
  if (is_failure) remember(situation);
  return what + to_lines(diagnose(situation));
}

Conditions Refusals::conditions(Bytes free_bytes) const {
  const Footprint& footprint = parts_.footprint;
  Conditions now{.headroom_bytes = footprint.headroom(),
                 .page_bytes = tiers_.backing->largest_page(),
                 .limit_set_by_call = is_limit_set_by_call(),
                 .preloaded = surroundings_.preloaded,
                 .has_stacks = surroundings_.has_stacks,
                 .has_unpooled = has_unpooled_.load(std::memory_order_relaxed)};
  const Quota* const quota = footprint.quota();
  const Bytes limit =
      std::min(footprint.limit_as_set(), quota != nullptr ? quota->limit() : Footprint::kNoLimit);
  if (limit != Footprint::kNoLimit) {
    now.limit_bytes = limit;
    now.limit_is_quota = limit < footprint.limit_as_set();
    now.beside_bytes = left_of(limit, footprint.limit());
  }
  now.outside_bytes =
      left_of(total_bytes(parts_.kind.home, parts_.context), free_bytes + footprint.reserved());
  return now;
}

void Refusals::note_unpooled() {
  if (has_unpooled_.load(std::memory_order_relaxed) || has_unpooled_.exchange(true)) return;
  parts_.footprint.journal.works_under(conditions(parts_.footprint.last_device_free()));
}

std::vector<diagnosis::Holder> Refusals::largest_holders() {
  if (std::chrono::steady_clock::now() >= holders_.lock()->good_until) {
    const Stopwatch stopwatch;
    const Census census = take_census(tiers_, false);
    const auto rest = (stopwatch.elapsed() - kQuickCount) * kShareOfTime;
    Holders found{watch.largest(census), std::chrono::steady_clock::now()};
    found.good_until += rest;
    *holders_.lock() = std::move(found);
  }
  return holders_.lock()->largest;
}

diagnosis::Situation Refusals::situation_for(Bytes bytes) {
  const Stats now = tiers_.sample();
  diagnosis::Situation situation{.kind = parts_.kind.kind,
                                 .device = parts_.context.device,
                                 .backing = tiers_.backing->traits.name,
                                 .asked_bytes = bytes,
                                 .failed = true,
                                 .live_bytes = now.live_bytes,
                                 .live_blocks = now.live_blocks,
                                 .graph_bytes = now.graph_bytes,
                                 .graphs = now.graphs,
                                 .reserved_bytes = now.reserved_bytes,
                                 .total_bytes = total_bytes(parts_.kind.home, parts_.context),
                                 .conditions = conditions(parts_.footprint.device_free()),
                                 .holders = largest_holders()};
  situation.framework = diagnosis::framework_of(labels::tag_text(labels::current.label()));
  if (!surroundings_.visit_others) return situation;
  surroundings_.visit_others([&](Arena& other, bool is_of_same_pool) {
    if (is_of_same_pool) return add_arena(situation, other);
    situation.conditions.other_pools_bytes += other.footprint().reserved();
  });
  return situation;
}

// Users see one pool, as its statistics and its trace show it.
void Refusals::add_arena(diagnosis::Situation& situation, Arena& other) {
  const Stats stats = other.stats();
  situation.live_bytes += stats.live_bytes;
  situation.live_blocks += stats.live_blocks;
  situation.graph_bytes += stats.graph_bytes;
  situation.graphs += stats.graphs;
  situation.reserved_bytes += stats.reserved_bytes;
  Conditions& conditions = situation.conditions;
  conditions.beside_bytes = left_of(conditions.beside_bytes, stats.reserved_bytes);
  conditions.outside_bytes = left_of(conditions.outside_bytes.value_or(0), stats.reserved_bytes);
  if (stats.live_bytes != 0) add_holders(situation.holders, other.refusals.largest_holders());
}

void Refusals::remember(const diagnosis::Situation& situation) {
  watch.note_failure();
  if (surroundings_.visit_others) {
    surroundings_.visit_others([](Arena& other, bool is_of_same_pool) {
      if (is_of_same_pool) other.refusals.watch.note_failure();
    });
  }
  bool has_news = false;
  {
    const auto failures = failures_.lock();
    failures->last_at = std::chrono::system_clock::now();
    if (!failures->last) failures->first_at = failures->last_at;
    has_news = !failures->last || failures->last->conditions != situation.conditions;
    failures->last = situation;
  }
  if (has_news) parts_.footprint.journal.works_under(situation.conditions);
}

}  // namespace warmpool
