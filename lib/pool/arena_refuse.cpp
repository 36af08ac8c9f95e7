// The out-of-memory error: where the memory is, and what to do.
#include "base/failure.hpp"
#include "base/text.hpp"
#include "pool/arena.hpp"

namespace warmpool {
namespace {

// A program that runs out again and again spends only this share of its time on long counts.
constexpr std::chrono::milliseconds kQuickCount{1};
constexpr int kShareOfTime = 50;

}  // namespace

std::string Arena::describe_holdings(const Stats& now) {
  std::string text = " and " + to_text(now.live_bytes) + " is live\n  the pool holds " +
                     to_text(now.reserved_bytes) + ": " + to_text(now.live_bytes) + " in " +
                     count_of(now.live_blocks, "block") + ", " +
                     to_text(now.cached_bytes + now.waiting_bytes) + " free";
  if (now.graph_bytes != 0)
    text += "; " + to_text(now.graph_bytes) + " is held by " +
            (now.graphs != 0 ? count_of(now.graphs, "graph") : "forked children");
  if (labels::any_tags() && std::chrono::steady_clock::now() >= holders_.lock()->good_until) {
    const Stopwatch stopwatch;
    Holders found{census(false).largest_holders(), std::chrono::steady_clock::now()};
    found.good_until += (stopwatch.elapsed() - kQuickCount) * kShareOfTime;
    *holders_.lock() = std::move(found);
  }
  const std::string line = holders_.lock()->line;
  return text + (line.empty() ? "" : "\n  " + line) + "\n  ";
}

void Arena::refuse(Bytes bytes) { fail(Code::out_of_memory, explain_refusal(bytes)); }

std::string Arena::explain_refusal(Bytes bytes) {
  failures_.fetch_add(1, std::memory_order_relaxed);
  const std::string what =
      "cannot allocate " + to_text(bytes) +
      (is_pinned() ? " of pinned memory" : " on device " + std::to_string(context().device)) + ": ";
  if (bytes > kLargestBlock) {
    return what + "the largest block is " + to_text(kLargestBlock) +
           "\n  check the size for a negative number";
  }
  return what + (is_pinned() ? explain_pinned_shortage(bytes) : explain_shortage(bytes));
}

std::string Arena::explain_pinned_shortage(Bytes bytes) {
  const Stats now = stats();
  const Footprint& footprint = parts_.footprint;
  const Bytes host_free = footprint.device_free();
  const bool limited = left_of(footprint.limit(), now.reserved_bytes) <= host_free;
  std::string text = limited ? "the limit is " + to_text(footprint.limit_as_set())
                             : "the host has " + to_text(host_free) + " available";
  text += describe_holdings(now);
  if (const Bytes other = left_of(footprint.limit_as_set(), footprint.limit())) {
    const bool is_plain = parts_.memory.kind == Memory::Kind::pinned;
    text += to_text(other) + " more is pinned " + (is_plain ? "with" : "without") +
            " write-combining\n  ";
  }
  if (bytes <= left_of(footprint.room(), 2 * kRegion))
    return text + "the driver refused to pin more";
  if (bytes <= available()) text += "there is room, but not in one slab; ";
  return text +
         (limited ? "raise WARMPOOL_PINNED_LIMIT, or free blocks first" : "free blocks first");
}

std::string Arena::explain_shortage(Bytes bytes) {
  const Stats now = stats();
  const Footprint& footprint = parts_.footprint;
  const Bytes device_free = footprint.device_free();
  const bool limited =
      left_of(footprint.limit(), now.reserved_bytes) <= left_of(device_free, footprint.headroom());
  const bool for_headroom = !limited && footprint.headroom() != 0;

  std::string text = limited ? "the limit is " + to_text(footprint.limit())
                             : "the device has " + to_text(device_free) + " free of " +
                                   to_text(context().device_bytes);
  if (for_headroom) text += ", the headroom is " + to_text(footprint.headroom());
  text += describe_holdings(now) +
          to_text(left_of(context().device_bytes, device_free + now.reserved_bytes)) +
          " of the device is used outside the pool\n  ";
  if (const Bytes page = backing_->largest_page(); page != 0 && bytes <= available()) {
    text += "there is room, but not in whole pages of " + to_text(page) + "; ";
    if (page > kRegion) text += "lower WARMPOOL_PAGE_SIZE, ";
  }
  if (bytes > left_of(context().device_bytes, now.live_bytes))
    return text + "the whole device has no room for it; ask for less, or free blocks first";
  if (limited) return text + "raise WARMPOOL_LIMIT, or free blocks first";
  if (for_headroom) return text + "lower WARMPOOL_HEADROOM, or free blocks first";
  return text + "free blocks first, or see with nvidia-smi who else uses the device";
}

}  // namespace warmpool
