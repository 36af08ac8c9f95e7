#include "pool/arena/refusals.hpp"

#include "base/text.hpp"
#include "pool/arena/census_taker.hpp"

namespace warmpool {
namespace {

// A program that runs out again and again spends only this share of its time on long counts.
constexpr std::chrono::milliseconds kQuickCount{1};
constexpr int kShareOfTime = 50;

bool is_refused_by_quota(const Footprint& footprint, Bytes bytes) {
  return footprint.quota() != nullptr && !footprint.quota()->has_room_for(bytes);
}

std::string explain_quota(const Footprint& footprint, const std::string& holdings) {
  const Quota& quota = *footprint.quota();
  return formatted(
      "the limit is {}{}{} more counts against it outside the pool\n  raise "
      "WARMPOOL_LIMIT, or free blocks first",
      to_text(quota.limit()), holdings, to_text(left_of(quota.taken(), footprint.reserved())));
}

}  // namespace

std::string Refusals::explain(Bytes bytes) {
  count_.fetch_add(1, std::memory_order_relaxed);
  const bool on_device = parts_.kind.home == Home::device;
  const std::string what =
      on_device
          ? formatted("cannot allocate {} on device {}: ", to_text(bytes), parts_.context.device)
          : formatted("cannot allocate {} of {}: ", to_text(bytes), parts_.kind.words.memory);
  if (bytes > kLargestBlock) {
    return formatted("{}the largest block is {}\n  check the size for a negative number", what,
                     to_text(kLargestBlock));
  }
  return what + (on_device ? explain_on_device(bytes) : explain_elsewhere(bytes));
}

std::string Refusals::describe_holdings(const Stats& now) {
  std::string text =
      formatted(" and {0} is live\n  the pool holds {1}: {0} in {2}, {3} free",
                to_text(now.live_bytes), to_text(now.reserved_bytes),
                count_of(now.live_blocks, "block"), to_text(now.cached_bytes + now.waiting_bytes));
  if (now.graph_bytes != 0) {
    text += formatted("; {} is held by {}", to_text(now.graph_bytes),
                      now.graphs != 0 ? count_of(now.graphs, "graph") : "forked children");
  }
  if (labels::any_tags() && std::chrono::steady_clock::now() >= holders_.lock()->good_until) {
    const Stopwatch stopwatch;
    Holders found{take_census(tiers_, false).largest_holders(), std::chrono::steady_clock::now()};
    found.good_until += (stopwatch.elapsed() - kQuickCount) * kShareOfTime;
    *holders_.lock() = std::move(found);
  }
  const std::string line = holders_.lock()->line;
  return text + (line.empty() ? "" : "\n  " + line) + "\n  ";
}

std::string Refusals::explain_elsewhere(Bytes bytes) {
  if (is_refused_by_quota(parts_.footprint, bytes)) {
    return explain_quota(parts_.footprint, describe_holdings(tiers_.sample()));
  }
  const KindTraits::Words& words = parts_.kind.words;
  const Stats now = tiers_.sample();
  const Footprint& footprint = parts_.footprint;
  const Bytes free = footprint.device_free();
  const bool limited = left_of(footprint.limit(), now.reserved_bytes) <= free;
  std::string text = limited ? formatted("the limit is {}", to_text(footprint.limit_as_set()))
                             : formatted("{} {} available", words.home_has, to_text(free));
  text += describe_holdings(now);
  const Bytes other = left_of(footprint.limit_as_set(), footprint.limit());
  if (other != 0 && shares_limit(parts_.kind))
    text += formatted("{} more is {}\n  ", to_text(other), words.other_row);
  if (bytes <= left_of(footprint.room(), 2 * kRegion)) return text + words.refusal;
  if (parts_.fit == Fit::split && bytes <= tiers_.available())
    text += "there is room, but not in one slab; ";
  if (limited) text += formatted("raise {}, or ", words.limit_variable);
  return text + "free blocks first";
}

std::string Refusals::explain_on_device(Bytes bytes) {
  const Stats now = tiers_.sample();
  const Footprint& footprint = parts_.footprint;
  if (is_refused_by_quota(footprint, bytes) && footprint.limit() < footprint.limit_as_set())
    return explain_quota(footprint, describe_holdings(now));
  const Bytes total = parts_.context.device_bytes;
  const Bytes free = footprint.device_free();
  const bool limited =
      left_of(footprint.limit(), now.reserved_bytes) <= left_of(free, footprint.headroom());
  const bool for_headroom = !limited && footprint.headroom() != 0;

  std::string text = limited
                         ? formatted("the limit is {}", to_text(footprint.limit()))
                         : formatted("the device has {} free of {}", to_text(free), to_text(total));
  if (for_headroom) text += formatted(", the headroom is {}", to_text(footprint.headroom()));
  text += formatted("{}{} of the device is used outside the pool\n  ", describe_holdings(now),
                    to_text(left_of(total, free + now.reserved_bytes)));
  if (const Bytes page = tiers_.backing->largest_page(); page != 0 && bytes <= tiers_.available()) {
    text += formatted("there is room, but not in whole pages of {}; ", to_text(page));
    if (page > kRegion) text += "lower WARMPOOL_PAGE_SIZE, ";
  }
  if (bytes > left_of(total, now.live_bytes))
    return text + "the whole device has no room for it; ask for less, or free blocks first";
  if (limited)
    return text + formatted("raise {}, or free blocks first", parts_.kind.words.limit_variable);
  if (for_headroom) return text + "lower WARMPOOL_HEADROOM, or free blocks first";
  return text + "free blocks first, or see with nvidia-smi who else uses the device";
}

}  // namespace warmpool
