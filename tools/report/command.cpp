#include "report/command.hpp"

#include <filesystem>
#include <stdexcept>

#include "base/paths.hpp"
#include "base/printable.hpp"
#include "formats/snapshot/file.hpp"
#include "formats/trace/trace.hpp"
#include "report/analysis.hpp"
#include "report/page.hpp"
#include "report/perfetto.hpp"
#include "term/exit_status.hpp"
#include "term/progress.hpp"

namespace warmpool::report {
namespace {

namespace fs = std::filesystem;
using command::ExitStatus;
using command::Failure;

[[noreturn]] void refuse(const std::string& cause) {
  throw Failure(ExitStatus::bad_input, printable(cause));
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::equivalent(a, b, error)) return true;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(a), error);
  return !error && resolved == fs::weakly_canonical(fs::absolute(b), error);
}

// Refuses bad options before the work starts, since the work may be long.
void check(const Options& options) {
  if (!(options.replay_seconds >= 0)) refuse("--replay-seconds must be 0 or more");
  if (options.input.empty()) refuse("the name of the file to report on is empty");
  for (const std::string& output : {options.page, options.perfetto}) {
    if (output.empty()) continue;
    if (is_same_file(output, options.input)) refuse(output + " is the input; name another output");
    std::error_code error;
    if (fs::is_directory(output, error)) refuse(output + " is a folder; name a file in it");
    if (!fs::is_directory(fs::absolute(output).parent_path(), error)) {
      refuse("cannot write " + output + ": its folder does not exist");
    }
  }
  if (!options.page.empty() && !options.perfetto.empty() &&
      is_same_file(options.page, options.perfetto)) {
    refuse("-o and --perfetto name the same file");
  }
}

std::string save(const std::string& path, const std::function<void(const Write&)>& produce) {
  if (path.empty()) return "";
  try {
    replace_file(path, produce);
  } catch (const std::invalid_argument& error) {
    throw Failure(ExitStatus::failed, "cannot write " + printable(path) + ": " + error.what());
  }
  return "Wrote " + printable(path) + "\n";
}

std::string publish(const Report& report, const Options& options) {
  return to_summary(report) +
         save(options.page, [&](const Write& write) { write(to_page(report)); });
}

Recording read_showing_progress(const std::string& path) {
  command::Progress progress("reading " + path);
  return read_recording(path, progress.callback());
}

}  // namespace

std::string run(Options options) {
  options.page = paths::expand(options.page);
  options.perfetto = paths::expand(options.perfetto);
  check(options);
  if (is_snapshot(options.input)) {
    if (!options.perfetto.empty()) {
      refuse(options.input + " is a snapshot, which has no time; --perfetto needs a trace");
    }
    try {
      return publish(report_on(read_snapshot(options.input), options.input), options);
    } catch (const SnapshotError& error) {
      throw Failure(ExitStatus::bad_input, error.what());
    }
  }
  Recording recording = read_showing_progress(options.input);
  Analysis analysis(recording);
  const std::string text = publish(analysis.report(options.input, options.replay_seconds), options);
  return text +
         save(options.perfetto, [&](const Write& write) { write_perfetto(analysis, write); });
}

}  // namespace warmpool::report
