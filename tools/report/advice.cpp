#include "report/advice.hpp"

#include <algorithm>

#include "base/shell_word.hpp"
#include "base/text.hpp"
#include "inspect/snapshot/situation.hpp"
#include "term/kinds.hpp"

namespace warmpool::report {
namespace {

constexpr const char* kProfileLine =
    "WARMPOOL_WARM_UP=app.profile WARMPOOL_SAVE_PROFILE=app.profile";

using command::facts_about;
using diagnosis::Cause;
using diagnosis::Situation;

Bytes mebibytes(Bytes bytes) { return bytes / kMiB + (bytes % kMiB != 0 ? 1 : 0); }

// A warm-up that does not fit is an error, and it takes whole pages.
Bytes largest_warm_up(const Situation& situation) {
  const Bytes ceiling = ceiling_bytes(situation);
  return round_down(ceiling - std::min(ceiling / 16, 64 * kMiB), kMiB);
}

Advice warm_up_advice(const Situation& situation, Bytes wanted, Basis basis) {
  const Bytes bytes = std::min(wanted, largest_warm_up(situation));
  const command::KindFacts& facts = facts_about(situation.kind);
  const bool in_python = !situation.framework.empty();
  Advice advice{"Warm-up", to_text(bytes), "", "", basis};
  if (situation.backing == "whole") {
    advice.reason = "Use a profile: the first run saves one, and later runs follow it.";
    if (!situation.conditions.preloaded && !in_python) {
      advice.reason += formatted(
          " Or list the blocks in WarmUp::{}, since the whole backing warms up block by block.",
          facts.warm_up_blocks);
    }
    advice.line = kProfileLine;
    return advice;
  }
  advice.reason = bytes < wanted
                      ? "This is all that the pool can have at the start; it may still move pages."
                      : "With this reserved at the start, the pool need not grow during the run.";
  advice.reason += " Under a lower limit, warm up to the limit.";
  if (in_python) {
    advice.line =
        formatted("warmpool.warm_up({}_bytes={} << 20)", name_of(situation.kind), mebibytes(bytes));
  } else if (!situation.conditions.preloaded) {
    advice.line =
        formatted("pool.warm_up({{{}{}ull << 20}});", facts.warm_up_bytes, mebibytes(bytes));
  } else {
    advice.line =
        facts.on_host ? kProfileLine : formatted("WARMPOOL_WARM_UP={}MiB", mebibytes(bytes));
  }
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
      figures + " That frees memory for others, and costs time to move pages." +
          (backing == "whole"
               ? " Do not use it if the pool's blocks go to MPI, UCX, NCCL or CUDA's IPC."
               : ""),
      backing == "whole" ? "WARMPOOL_BACKING=mapped WARMPOOL_COMPACT=on" : "WARMPOOL_COMPACT=on",
      basis};
}

Advice limit_advice(const PoolRun& run, const Situation& situation, const Findings& found) {
  const Bytes beside = situation.conditions.beside_bytes;
  const Bytes limit = std::min(found.limit.bytes, obtainable_bytes(situation)) + beside;
  Advice advice{"Smallest limit", to_text_rounded_up(limit), "", line_for_limit(situation, limit)};
  advice.basis = !is_replayed(run)      ? Basis::recorded
                 : found.limit.replayed ? Basis::replayed
                                        : Basis::estimated;
  if (found.covers_a_failure) {
    // The diagnosis has the line that is sure to work, unless it does not know the cause.
    advice.answer = "At least " + advice.answer;
    advice.reason =
        "This gets past the failed allocation, but the trace cannot show what the program needs "
        "after it. Record a run that succeeds to find the smallest limit.";
    if (cause_of(situation) != Cause::unknown) advice.line.clear();
  } else if (!is_replayed(run)) {
    advice.topic = "Limit";
    advice.reason = "This was enough. A lower limit, down to " + to_text(run.most_asked()) +
                    ", may fit too, but calls then wait for the work on freed blocks.";
  } else {
    advice.reason = "The live blocks need " + to_text(run.most_asked()) +
                    "; the rest is rounding, partly used pages and a small margin.";
    if (found.limit.replayed && found.limit_passes > 1)
      advice.reason += formatted(" It fits {} passes over the run.", found.limit_passes);
    if (run.recording().cut_off)
      advice.reason += " It covers only the part of the run that was recorded.";
  }
  if (beside != 0) advice.reason += " It includes " + to_text(beside) + " outside the pool.";
  if (situation.conditions.has_unpooled && !found.covers_a_failure) {
    advice.answer = "More than " + advice.answer;
    advice.reason +=
        " The limit also counts the memory that the program takes in other ways, such as "
        "cudaMallocAsync, cudaMallocManaged or cuMemCreate.";
    advice.line.clear();
  }
  if (cause_of(situation) == Cause::leak) {
    advice.reason += " A longer run needs more, since " + holder_text(*chief_leaker(situation)) +
                     " keeps growing.";
  }
  return advice;
}

Advice too_large_advice(const Situation& situation, Bytes needed) {
  const Bytes outside = situation.conditions.outside_bytes.value_or(0);
  std::string has = "more than a pool can hold";
  if (situation.total_bytes != 0) {
    has = formatted("but {} has {}", facts_about(situation.kind).place,
                    to_text(obtainable_bytes(situation)));
    if (outside >= kMiB)
      has += " beside the " + to_text(outside) + " that is used outside the pool";
    has += ", which is " + to_text(left_of(needed, obtainable_bytes(situation))) + " too little";
  }
  return {"Smallest limit", "No limit would be enough",
          "The program needs " + to_text(needed) + " at once, " + has + "."};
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
                                    const Situation& situation, const Findings& found,
                                    const std::string& path) {
  if (run.most_asked() == 0) return {};
  if (pool.unplaced_blocks != 0) return {too_large_advice(situation, run.most_asked())};
  const Cause cause = found.covers_a_failure ? cause_of(situation) : Cause::none;
  if (cause == Cause::leak) {
    return {{"Smallest limit", "None, if it is a leak",
             "A higher limit only puts off the failure while " +
                 holder_text(*chief_leaker(situation)) +
                 " keeps growing. If that growth is meant to end, record a run that succeeds."}};
  }
  if (found.covers_a_failure && found.limit.bytes > obtainable_bytes(situation)) {
    // Smaller pages or a lower headroom may still let it fit, as the diagnosis then says.
    if (cause == Cause::scattered || cause == Cause::limit) return {};
    return {too_large_advice(situation, found.limit.bytes)};
  }
  Advice limit = limit_advice(run, situation, found);
  // Until the failure is cured, the pool has no room for a warm-up and no size to save on.
  const bool awaits_cure = cause != Cause::none && cause != Cause::unknown;
  if (!is_replayed(run)) {
    if (awaits_cure) return {limit};
    return {limit, warm_up_advice(situation, found.warm_up.bytes, Basis::recorded)};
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
  if (awaits_cure) return {limit};
  compact.check = replay + (pool.backing == "whole" ? " --backing mapped" : "") +
                  (situation.conditions.limit_bytes ? " --limit 100%" : "") + " --compact";
  return {limit, warm_up_advice(situation, found.warm_up.bytes, basis(found.warm_up)), compact};
}

}  // namespace

std::vector<Advice> advise(const PoolRun& run, const PoolReport& pool, const Situation& situation,
                           const Findings& found, const std::string& path) {
  if (found.beyond_device != 0 && !found.went_on) {
    return {too_large_advice(situation, found.beyond_device)};
  }
  std::vector<Advice> advice = settings_advice(run, pool, situation, found, path);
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

std::vector<Advice> advise(const Snapshot& snapshot, const PoolSnapshot& pool) {
  const Stats& stats = pool.stats;
  if (stats.failed_allocations != 0) {
    return {{"Smallest limit", "Needs a trace",
             "A snapshot has one moment. Record a run that succeeds, and its report works out the "
             "limit and the warm-up.",
             "WARMPOOL_RECORD=app.trace"}};
  }
  const Situation situation = present_situation(snapshot, pool);
  // What has been enough for a pool that keeps growing will not stay so.
  if (stats.peak_reserved_bytes == 0 || cause_of(situation) == Cause::leak) return {};
  std::vector<Advice> advice = {
      {"Limit", to_text(stats.peak_reserved_bytes),
       "This has been enough. The smallest lies between it and the peak of " +
           to_text(stats.peak_live_bytes) + " live; the report of a trace finds it.",
       line_for_limit(situation, stats.peak_reserved_bytes), Basis::snapshot},
      warm_up_advice(situation, stats.peak_reserved_bytes, Basis::snapshot)};
  if (pool.kind != MemoryKind::device) return advice;
  advice.push_back(compact_advice(
      pool.backing, stats.peak_reserved_bytes,
      std::min(stats.peak_reserved_bytes, compact_target(stats.peak_live_bytes)), Basis::snapshot));
  return advice;
}

}  // namespace warmpool::report
