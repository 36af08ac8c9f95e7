#include "report/command.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <iostream>
#include <stdexcept>

#include "base/paths.hpp"
#include "base/printable.hpp"
#include "formats/program/source_lines.hpp"
#include "formats/snapshot/file.hpp"
#include "formats/trace/trace.hpp"
#include "inspect/snapshot/published.hpp"
#include "report/analysis.hpp"
#include "report/page.hpp"
#include "report/perfetto.hpp"
#include "settings/values.hpp"
#include "stats/survey.hpp"
#include "term/exit_status.hpp"
#include "term/progress.hpp"

namespace warmpool::report {
namespace {

namespace fs = std::filesystem;
using command::ExitStatus;
using command::Failure;

constexpr std::array kInputEndings = {".trace", ".csv", ".json", ".pickle"};

[[noreturn]] void refuse(const std::string& cause) {
  throw Failure(ExitStatus::bad_input, printable(cause));
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::equivalent(a, b, error)) return true;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(a), error);
  return !error && resolved == fs::weakly_canonical(fs::absolute(b), error);
}

bool is_standard_output(const std::string& path) { return descriptor_named(path) == STDOUT_FILENO; }

std::string output_path(const std::string& typed) {
  return typed == "-" ? "/dev/stdout" : paths::expand(typed);
}

// Refuses bad options before the work starts, since the work may be long.
void check(const Options& options) {
  if (!(options.replay_seconds >= 0)) refuse("--replay-seconds must be 0 or more");
  if (options.input.empty()) refuse("the name of the file to report on is empty");
  const std::array printing = {options.json, is_standard_output(options.page),
                               is_standard_output(options.perfetto)};
  if (std::ranges::count(printing, true) > 1) {
    refuse("only one of --json, -o and --perfetto can have standard output; name a file");
  }
  for (const std::string& output : {options.page, options.perfetto}) {
    if (output.empty()) continue;
    if (is_same_file(output, options.input)) refuse(output + " is the input; name another output");
    std::error_code error;
    if (fs::is_directory(output, error)) refuse(output + " is a folder; name a file in it");
    if (!fs::is_directory(fs::absolute(output).parent_path(), error)) {
      refuse("cannot write " + output + ": its folder does not exist");
    }
  }
  if (std::ranges::count(kInputEndings, fs::path(options.page).extension()) != 0) {
    refuse("-o writes a web page, so " + options.page +
           " cannot be meant; end the name with .html, or use --json for JSON");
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
  return is_standard_output(path) ? "" : "Wrote " + printable(path) + "\n";
}

// Standard output has one thing only. If that is not the text for people, the text goes to
// standard error.
std::string publish(const Report& report, const Options& options, const Analysis* analysis) {
  for (const std::string& note : report.notes) std::cerr << "warmpool: " << note << '\n';
  std::string text = options.json ? "" : to_summary(report);
  text += save(options.page, [&](const Write& write) { write(to_page(report)); });
  text += save(options.perfetto, [&](const Write& write) { write_perfetto(*analysis, write); });
  if (!options.json && !is_standard_output(options.page) && !is_standard_output(options.perfetto)) {
    return text;
  }
  std::cerr << text;
  return options.json ? to_json_text(report) : "";
}

bool is_pid(const std::string& input) {
  std::error_code ignored;
  return input.find_first_not_of("0123456789") == std::string::npos &&
         !fs::is_regular_file(input, ignored);
}

Report report_on_process(Options options) {
  command::StatsOptions asked;
  asked.target = options.input;
  asked.folder = settings::bare(options.publish_folder);
  if (asked.folder.empty()) asked.folder = kDefaultPublishFolder;
  command::Survey survey = command::Surveyor(asked).look();
  command::Process& process = survey.processes.front();
  options.input = process.file;
  check(options);
  SourceLines().add_to(process.snapshot);
  Report report = report_on(process.snapshot, process.file);
  report.notes = std::move(survey.notes);
  return report;
}

Report report_on_snapshot(const std::string& path) {
  Snapshot snapshot = read_snapshot(path);
  SourceLines().add_to(snapshot);
  return report_on(snapshot, path);
}

Recording read_showing_progress(const std::string& path) {
  command::Progress progress("reading " + path);
  return read_recording(path, progress.callback());
}

}  // namespace

std::string run(Options options) {
  options.page = output_path(options.page);
  options.perfetto = output_path(options.perfetto);
  check(options);
  const bool is_process = is_pid(options.input);
  if (is_process || is_snapshot(options.input)) {
    if (!options.perfetto.empty()) {
      refuse(options.input +
             (is_process ? " is a process, whose figures have" : " is a snapshot, which has") +
             " no time; --perfetto needs a trace");
    }
    return publish(is_process ? report_on_process(options) : report_on_snapshot(options.input),
                   options, nullptr);
  }
  Recording recording = read_showing_progress(options.input);
  SourceLines().add_to(recording.labels);
  Analysis analysis(recording);
  return publish(analysis.report(options.input, options.replay_seconds), options, &analysis);
}

}  // namespace warmpool::report
