#include "replay/replay.hpp"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "base/paths.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "formats/trace/trace.hpp"
#include "replay/failures.hpp"
#include "replay/imitation.hpp"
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

// The pool takes a little of the device for itself, and the recorded outside bytes include that.
constexpr Bytes kPoolsOwnBytes = 16 * kMiB;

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
  if (verified) report.corrupt_blocks = totals.corrupt_blocks;
}

Recording read_with_progress(const std::string& path) {
  Progress progress("reading " + path);
  return read_recording(path, progress.callback());
}

std::string variable_of(const std::string& setting) {
  std::string variable = "WARMPOOL_";
  for (const char letter : setting)
    variable += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  return variable;
}

// The user's variables name the files of real runs, and an automatic snapshot would push a real one
// out of its folder. So a replay writes only the files that its flags name.
void keep_only_flagged_outputs(const ReplayOptions& options, Settings& settings,
                               std::vector<std::string>& notes) {
  for (const auto& [name, output] : {std::pair{"save-profile", &settings.save_profile},
                                     {"record", &settings.record},
                                     {"snapshot-at-exit", &settings.snapshot_at_exit},
                                     {"snapshot-on-oom", &settings.snapshot_on_oom}}) {
    if (options.flagged_settings.contains(name)) continue;
    const bool has_words = output == &settings.snapshot_on_oom;
    const std::string value = settings.get(name);
    if (!value.empty() && !(has_words && (value == "auto" || value == "off"))) {
      notes.push_back(
          formatted("a replay ignores {}; --{} makes it write that file", variable_of(name), name));
    }
    *output = has_words ? "off" : "";
  }
}

// A real GPU's memory is not taken from its other users.
Bytes outside_bytes_for(const ReplayOptions& options, const Imitation& imitation,
                        ReplayReport& report) {
  if (options.outside_bytes) return *options.outside_bytes;
  if (report.simulated) return imitation.outside_bytes();
  if (report.recorded_failures != 0 && imitation.outside_bytes() != 0) {
    report.notes.push_back(
        formatted("{} of the recorded device was used outside the pool; --sim or --outside "
                  "imitates that",
                  to_text(imitation.outside_bytes())));
  }
  return 0;
}

void note_what_bounds_the_pool(const ReplayOptions& options, ReplayReport& report) {
  const std::size_t room = left_of(report.device.total_bytes, report.outside_bytes);
  if (report.limit_bytes && *report.limit_bytes < room) {
    if (!options.chooses("limit"))
      report.notes.emplace_back("the limit is the recorded one; --limit 100% lifts it");
  } else if (report.simulated) {
    report.notes.push_back(formatted("the simulated device has {}; {} gives it another size",
                                     to_text(report.device.total_bytes), kSimulatedSize));
    if (report.outside_bytes > kPoolsOwnBytes && !options.outside_bytes) {
      report.notes.push_back(
          formatted("{} of it is used outside the pool, as recorded; --outside 0 frees that",
                    to_text(report.outside_bytes)));
    }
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

bool ReplayOptions::chooses(const std::string& setting) const {
  const char* const value = std::getenv(variable_of(setting).c_str());
  return flagged_settings.contains(setting) || (value != nullptr && *value != '\0');
}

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
  Recording trace = read_with_progress(options.trace);
  ReplayReport report;
  report.notes = trace.notes;
  if (trace.cut_off)
    report.notes.emplace_back("the trace is cut off, so the run went on for longer");
  keep_only_flagged_outputs(options, settings, report.notes);
  // The profile is saved here rather than at the pool's end, where a failure would be only a
  // warning.
  const std::string profile = std::exchange(settings.save_profile, {});

  const int recorded_device = choose_device(
      trace, options.trace_device < 0 ? std::nullopt : std::optional(options.trace_device),
      report.notes);
  report_recorded_failures(trace, recorded_device, report);
  const Imitation imitation(trace, recorded_device, report.notes);
  imitation.apply(options, settings);
  select_for_replay(trace, recorded_device, report.notes);
  // With several threads, each reading of the statistics refines the peak of live bytes, which the
  // pool's growth follows. The publishing thread reads by the clock, so no two replays would agree.
  if (trace.threads > 1 && !options.chooses("publish") && !options.chooses("publish-folder") &&
      !options.chooses("publish-mode"))
    settings.publish = false;

  const Gpu gpu(settings, device);
  report.trace = options.trace;
  report.simulated = gpu.simulated();
  report.device = gpu.facts();
  report.threads = trace.threads;
  report.streams = trace.streams;
  if (settings.limit) report.limit_bytes = settings.limit->bytes_of(report.device.total_bytes);
  report.outside_bytes = outside_bytes_for(options, imitation, report);
  if (report.outside_bytes >= report.device.total_bytes) {
    throw Failure(
        ExitStatus::bad_input,
        formatted("{} outside the pool leaves it nothing of the device's {}; give less with "
                  "--outside",
                  to_text(report.outside_bytes), to_text(report.device.total_bytes)));
  }

  // Most of the ballast comes first, since the pool fits its pages to the memory that it finds.
  Ballast ballast;
  ballast.fill_to(left_of(report.outside_bytes, kPoolsOwnBytes), 0);
  Replayer replayer(trace, gpu.ordinal(), settings, options.verify);
  ballast.fill_to(report.outside_bytes, replayer.pool().stats().reserved_bytes);
  report.backing = replayer.pool().backing();
  PassRunner runner(trace, gpu, replayer, report);
  Progress progress("replaying " + options.trace);
  for (int pass = 0; pass < options.passes; ++pass) {
    runner.run_pass([&](double done) { progress.show((pass + done) / options.passes); });
  }
  copy_totals(replayer, options.verify, report);
  if (report.failed_allocations != 0) {
    report_first_failure(trace, replayer.totals().first_failure, report);
    note_what_bounds_the_pool(options, report);
  }
  if (!profile.empty() && report.lacks_recorded_blocks) {
    report.notes.emplace_back("no profile is saved, since the trace did not fit");
  } else if (!profile.empty()) {
    replayer.pool().save_profile(profile);
    address_profile(paths::expand(profile), imitation.device_pool(), report);
  }
  return report;
}

}  // namespace warmpool::command
