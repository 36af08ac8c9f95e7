#include "replay/replay.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "base/paths.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "formats/trace/trace.hpp"
#include "replay/kind_calls.hpp"
#include "replay/relay.hpp"
#include "replay/replayer.hpp"
#include "replay/selection.hpp"
#include "term/exit_status.hpp"
#include "term/progress.hpp"
#include "warm/profile.hpp"

namespace warmpool::command {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kSimulatedSize = "WARMPOOL_SIM_DEVICE_BYTES";

// Runs and times passes over a trace, with each call on its recorded thread.
class PassRunner {
 public:
  PassRunner(const Recording& trace, const Gpu& gpu, Replayer& replayer, ReplayReport& report)
      : trace_(trace), replayer_(replayer), report_(report), relay_(trace.threads) {
    relay_.run([&](std::size_t thread) {
      if (thread != 0) gpu.make_current();
      return thread + 1 < trace.threads ? std::optional(thread + 1) : std::nullopt;
    });
  }

  void run_pass(const ProgressCallback& progress) {
    Pass pass;
    const std::uint64_t earlier_driver_allocations = driver_allocations();
    std::span<const RecordedEvent> rest = trace_.events;
    relay_.run([&](std::size_t thread) -> std::optional<std::size_t> {
      rest = rest.subspan(take_turn(thread, rest, pass));
      progress(1 - static_cast<double>(rest.size()) / static_cast<double>(trace_.events.size()));
      return rest.empty() ? std::nullopt : std::optional(rest.front().thread);
    });
    replayer_.end_pass();
    pass.driver_allocations = driver_allocations() - earlier_driver_allocations;
    report_.passes.push_back(pass);
  }

 private:
  std::uint64_t driver_allocations() {
    std::uint64_t sum = 0;
    for (const KindCalls& calls : all_kind_calls()) {
      sum += calls.stats(replayer_.pool()).driver_allocations;
    }
    return sum;
  }

  // Returns false if there was no call to make.
  bool make_call(const RecordedEvent& event) {
    if (event.op == RecordedEvent::Op::free) return replayer_.free(event);
    if (event.op == RecordedEvent::Op::allocate) {
      report_.lacks_recorded_blocks |= !replayer_.allocate(event);
    } else {
      replayer_.retry_failure(event);
    }
    return true;
  }

  // Each turn is timed by itself, so that handing over between threads does not count.
  std::size_t take_turn(std::size_t thread, std::span<const RecordedEvent> events, Pass& pass) {
    constexpr std::size_t kLongestTurn = 4096;
    const std::size_t most = std::min(events.size(), kLongestTurn);
    std::size_t taken = 0;
    const Clock::time_point start = Clock::now();
    for (; taken < most && events[taken].thread == thread; ++taken) {
      if (make_call(events[taken])) ++pass.operations;
    }
    pass.seconds += std::chrono::duration<double>(Clock::now() - start).count();
    return taken;
  }

  const Recording& trace_;
  Replayer& replayer_;
  ReplayReport& report_;
  Relay relay_;
};

void copy_totals(Replayer& replayer, bool verified, ReplayReport& report) {
  const Replayer::Totals& totals = replayer.totals();
  for (const KindCalls& calls : all_kind_calls()) {
    const auto kind = static_cast<std::size_t>(calls.kind);
    report.peaks.at(kind) = {totals.peak_live_bytes.at(kind),
                             calls.stats(replayer.pool()).peak_reserved_bytes};
  }
  report.failed_allocations = totals.failed_allocations;
  report.first_failure = totals.first_failure;
  if (verified) report.corrupt_blocks = totals.corrupt_blocks;
}

Recording read_with_progress(const std::string& path) {
  Progress progress("reading " + path);
  return read_recording(path, progress.callback());
}

// Returns the pool of the first call on device memory, or null if the trace does not describe it.
const RecordedPool* recorded_device(const Recording& trace) {
  const auto first = std::ranges::find_if(trace.events, [&](const RecordedEvent& event) {
    return trace.pools[event.pool].kind == MemoryKind::device;
  });
  if (first == trace.events.end() || trace.pools[first->pool].device_name.empty()) return nullptr;
  return &trace.pools[first->pool];
}

// Takes the backing and the simulated device's size from the recorded pool, unless the user has
// chosen them. It must run before the driver is loaded.
void imitate(const RecordedPool& recorded, const ReplayOptions& options, Settings& settings) {
  if (!options.backing_is_chosen && recorded.backing == "whole") settings.backing = Backing::whole;
  if (recorded.total_bytes != 0) {
    setenv(kSimulatedSize, std::to_string(recorded.total_bytes).c_str(), 0);
  }
}

// A profile is followed only on the kind of device that it names.
void address_profile(const std::string& path, const RecordedPool* recorded, ReplayReport& report) {
  if (!report.simulated) return;
  if (recorded == nullptr) {
    report.notes.emplace_back(
        "the trace names no device, so the profile is for the simulated one; "
        "replay without --sim to make one for a GPU");
    return;
  }
  Profile profile = read_profile(path);
  profile.device_name = recorded->device_name;
  profile.device_bytes = recorded->total_bytes;
  write_profile(path, profile);
}

}  // namespace

void refuse_to_overwrite(const std::string& trace, const Settings& settings) {
  for (const auto& [what, output] : {std::pair{"profile", settings.save_profile},
                                     {"recording", settings.record},
                                     {"snapshot", settings.snapshot_at_exit},
                                     {"snapshot", settings.snapshot_on_oom},
                                     {"log", settings.log_file}}) {
    if (std::error_code error; std::filesystem::equivalent(trace, paths::expand(output), error)) {
      throw Failure(ExitStatus::bad_input,
                    formatted("the {} would overwrite the trace {}; name another file", what,
                              printable(trace)));
    }
  }
}

ReplayReport replay(const ReplayOptions& options, int device, Settings settings) {
  // The profile is saved here rather than at the pool's end, where a failure would be only a
  // warning.
  const std::string profile = std::exchange(settings.save_profile, {});
  Recording trace = read_with_progress(options.trace);

  ReplayReport report;
  report.notes = select_for_replay(
      trace, options.trace_device < 0 ? std::nullopt : std::optional(options.trace_device));
  const RecordedPool* recorded = recorded_device(trace);
  if (recorded != nullptr) imitate(*recorded, options, settings);
  const Gpu gpu(settings, device);
  report.trace = options.trace;
  report.simulated = gpu.simulated();
  report.device = gpu.facts();
  report.threads = trace.threads;
  report.streams = trace.streams;

  Replayer replayer(trace, gpu.ordinal(), settings, options.verify);
  report.backing = replayer.pool().backing();
  PassRunner runner(trace, gpu, replayer, report);
  Progress progress("replaying " + options.trace);
  for (int pass = 0; pass < options.passes; ++pass) {
    runner.run_pass([&](double done) { progress.show((pass + done) / options.passes); });
  }
  copy_totals(replayer, options.verify, report);
  const std::size_t device_bytes = report.device.total_bytes;
  if (report.simulated && report.failed_allocations != 0 &&
      (!settings.limit || settings.limit->bytes_of(device_bytes) >= device_bytes)) {
    report.notes.push_back(formatted("the simulated device has {}; {} gives it another size",
                                     to_text(device_bytes), kSimulatedSize));
  }
  if (!profile.empty() && report.lacks_recorded_blocks) {
    report.notes.emplace_back("no profile is saved, since the trace did not fit");
  } else if (!profile.empty()) {
    replayer.pool().save_profile(profile);
    address_profile(paths::expand(profile), recorded, report);
  }
  return report;
}

}  // namespace warmpool::command
