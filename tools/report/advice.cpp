#include "report/advice.hpp"

#include <algorithm>

#include "base/shell_word.hpp"
#include "base/text.hpp"
#include "term/kinds.hpp"

namespace warmpool::report {
namespace {

constexpr const char* kRecordLine = "WARMPOOL_RECORD=app.trace ./app";

using command::facts_about;

Bytes mebibytes(Bytes bytes) { return bytes / kMiB + (bytes % kMiB != 0 ? 1 : 0); }

std::string limit_line(MemoryKind kind, Bytes bytes) {
  return formatted("{}={}MiB", facts_about(kind).limit_variable, mebibytes(bytes));
}

Advice warm_up_advice(const std::string& backing, MemoryKind kind, Bytes bytes, Basis basis) {
  Advice advice{"Warm-up", to_text(bytes), "", "", basis};
  if (backing == "whole") {
    advice.reason = formatted(
        "The whole backing warms up block by block. List the blocks in WarmUp::{}, or use a "
        "profile: the first run saves one, and later runs follow it.",
        facts_about(kind).warm_up_blocks);
    advice.line = "WARMPOOL_WARM_UP=app.profile WARMPOOL_SAVE_PROFILE=app.profile";
    return advice;
  }
  advice.reason =
      "With this reserved at the start, the pool need not grow during the run. Under a lower "
      "limit, warm up to the limit.";
  advice.line = formatted("pool.warm_up({{{}{}ull << 20}});", facts_about(kind).warm_up_bytes,
                          mebibytes(bytes));
  return advice;
}

Advice compact_advice(const std::string& backing, Bytes plain, Bytes compact, Basis basis) {
  const Bytes saved = left_of(plain, compact);
  const std::string figures = "With no limit the pool reserves " + to_text(plain) + ", and with " +
                              (backing == "whole" ? "the mapped backing and " : "") + "compact " +
                              (basis == Basis::replayed ? "" : "at best ") + to_text(compact) + ".";
  if (saved < 16 * kMiB || saved < plain / 33) {
    return {"Compact", "Would not help", figures, "", basis};
  }
  return {
      "Compact", (basis == Basis::replayed ? "Would save " : "May save up to ") + to_text(saved),
      figures + " That frees memory for others, and costs time to move pages.",
      backing == "whole" ? "WARMPOOL_BACKING=mapped WARMPOOL_COMPACT=on" : "WARMPOOL_COMPACT=on",
      basis};
}

Advice limit_advice(const PoolRun& run, const PoolReport& pool, const Findings& found) {
  const Bytes limit = found.limit.bytes;
  Advice advice{"Smallest limit", to_text(limit), "", limit_line(pool.kind, limit)};
  advice.basis = !is_replayed(run)      ? Basis::recorded
                 : found.limit.replayed ? Basis::replayed
                                        : Basis::estimated;
  if (found.covers_a_failure) {
    advice.reason =
        "This gets past the failed allocation; the program may need more later. With no limit "
        "set, this much must be free for the pool.";
  } else if (!is_replayed(run)) {
    advice.topic = "Limit";
    advice.reason = "This was enough. A lower limit, down to " + to_text(run.most_asked()) +
                    ", may fit too, but calls then wait for the work on freed blocks.";
  } else {
    advice.reason = "The live blocks need " + to_text(run.most_asked()) +
                    "; the rest is rounding, partly used pages and a small margin.";
    if (run.recording().cut_off)
      advice.reason += " It covers only the part of the run that was recorded.";
  }
  return advice;
}

Advice too_large_advice(const PoolReport& pool, Bytes needed) {
  const std::string has =
      pool.total_bytes == 0
          ? "more than a pool can hold"
          : formatted("but {} has {}", facts_about(pool.kind).place, to_text(pool.total_bytes));
  return {"Smallest limit", "None is enough",
          "The program needs " + to_text(needed) + " at once, " + has +
              ". Make the largest holders smaller, or free them sooner."};
}

// What the process's other pools had live, in the same memory, at this one's last failure.
Bytes live_beside(const PoolRun& run) {
  const Recording& recording = run.recording();
  Bytes live = 0;
  Bytes at_failure = 0;
  for (const RecordedEvent& event : recording.events) {
    const RecordedPool& other = recording.pools[event.pool];
    if (event.pool == run.number()) {
      if (event.op == Op::failure) at_failure = live;
    } else if (command::takes_from(other, run.pool())) {
      if (event.op == Op::allocate) live += event.bytes;
      if (event.op == Op::free) live -= event.bytes;
    }
  }
  return at_failure;
}

std::vector<Advice> settings_advice(const PoolRun& run, const PoolReport& pool,
                                    const Findings& found, const std::string& path) {
  if (run.most_asked() == 0) return {};
  if (pool.unplaced_blocks != 0) return {too_large_advice(pool, run.most_asked())};
  if (pool.failures != 0 && pool.total_bytes != 0 && found.limit.bytes > pool.total_bytes) {
    return {too_large_advice(pool, found.limit.bytes)};
  }
  Advice limit = limit_advice(run, pool, found);
  if (!is_replayed(run)) {
    return {limit, warm_up_advice(pool.backing, pool.kind, found.warm_up.bytes, Basis::recorded)};
  }

  const auto basis = [](const Finding& figure) {
    return figure.replayed ? Basis::replayed : Basis::estimated;
  };
  Advice compact =
      compact_advice(pool.backing, found.plain.bytes, found.compact.bytes, basis(found.compact));
  const Bytes device = device_for(run.most_asked());
  const bool has_other_devices = std::ranges::any_of(
      run.recording().pools, [&](const auto& other) { return other.device != run.pool().device; });
  const std::string replay =
      (device == kUsualDevice ? "" : formatted("WARMPOOL_SIM_DEVICE_BYTES={} ", device)) +
      "warmpool replay " + shell_word(path) + " --sim" +
      (has_other_devices ? formatted(" --trace-device {}", run.pool().device) : "");
  limit.check = formatted("{} --limit {}MiB", replay, mebibytes(found.limit.bytes));
  compact.check = replay + (pool.backing == "whole" ? " --backing mapped" : "") + " --compact";
  // A larger warm-up would itself run out of memory.
  const bool warm_up_fits = pool.total_bytes == 0 || found.warm_up.bytes < pool.total_bytes;
  const Finding warm_up = warm_up_fits ? found.warm_up : Finding{found.limit.bytes, false};
  return {limit, warm_up_advice(pool.backing, pool.kind, warm_up.bytes, basis(warm_up)), compact};
}

}  // namespace

std::vector<Advice> advise(const PoolRun& run, const PoolReport& pool, const Findings& found,
                           const std::string& path) {
  if (found.beyond_device != 0 && !found.went_on) {
    return {too_large_advice(pool, found.beyond_device)};
  }
  std::vector<Advice> advice = settings_advice(run, pool, found, path);
  if (found.beyond_device != 0) {
    advice.insert(advice.begin(),
                  {"Failed allocation", "Could never fit",
                   "It needed " + to_text(found.beyond_device) +
                       " at once. The program went on without it, and so does this advice."});
  }
  const Bytes beside = found.covers_a_failure ? live_beside(run) : 0;
  if (beside != 0 && pool.total_bytes != 0 && beside + found.limit.bytes > pool.total_bytes) {
    advice.insert(advice.begin(),
                  {"Other pools", "Held " + to_text(beside),
                   "Beside that, the " + to_text(pool.total_bytes) +
                       " in all have no room for this pool's needs. Their tabs name the holders."});
  }
  return advice;
}

std::vector<Advice> advise(const PoolSnapshot& pool) {
  const Stats& stats = pool.stats;
  if (stats.failed_allocations != 0) {
    std::vector<Advice> advice;
    const Bytes free = left_of(pool.free_bytes.value_or(0), pool.headroom_bytes);
    if (pool.limit_bytes && stats.reserved_bytes + free > *pool.limit_bytes + 64 * kMiB) {
      const Bytes most = round_down(stats.reserved_bytes + free - free / 16, kMiB);
      advice.push_back({"Limit", "Can rise to " + to_text(most),
                        "The limit is " + to_text(*pool.limit_bytes) + ", and " + to_text(free) +
                            " was still free outside the pool.",
                        limit_line(pool.kind, most), Basis::snapshot});
    }
    if (pool.headroom_bytes != 0 && advice.empty()) {
      advice.push_back({"Headroom", "Keeps " + to_text(pool.headroom_bytes) + " free",
                        "The pool leaves this much of the device to others. Lower it if they "
                        "need less.",
                        formatted("WARMPOOL_HEADROOM={}MiB", mebibytes(pool.headroom_bytes / 2)),
                        Basis::snapshot});
    }
    advice.push_back({"Smallest limit", "Needs a trace",
                      "A snapshot has one moment. Record the run, and its report works out the "
                      "limit and the warm-up.",
                      kRecordLine});
    return advice;
  }
  if (stats.peak_reserved_bytes == 0) return {};
  std::vector<Advice> advice = {
      {"Limit", to_text(stats.peak_reserved_bytes),
       "This has been enough. The smallest lies between it and the peak of " +
           to_text(stats.peak_live_bytes) + " live; the report of a trace finds it.",
       limit_line(pool.kind, stats.peak_reserved_bytes), Basis::snapshot},
      warm_up_advice(pool.backing, pool.kind, stats.peak_reserved_bytes, Basis::snapshot)};
  if (pool.kind != MemoryKind::device) return advice;
  advice.push_back(compact_advice(
      pool.backing, stats.peak_reserved_bytes,
      std::min(stats.peak_reserved_bytes, compact_target(stats.peak_live_bytes)), Basis::snapshot));
  return advice;
}

}  // namespace warmpool::report
