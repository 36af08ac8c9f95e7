#include <exception>
#include <iostream>
#include <string_view>

#include "command/arguments.hpp"
#include "command/results.hpp"
#include "inspect/snapshot/json.hpp"
#include "term/exit_status.hpp"

namespace warmpool::command {
namespace {

void print(const std::string& text) {
  if (!(std::cout << text << std::flush)) {
    throw Failure(ExitStatus::failed, "cannot write to standard output");
  }
}

void complain(std::string_view message) {
  // The library's messages have the prefix already.
  constexpr std::string_view kPrefix = "warmpool: ";
  std::cerr << (message.starts_with(kPrefix) ? "" : kPrefix) << message << '\n';
}

ExitStatus run_replay(const Arguments& arguments) {
  const ReplayReport report = replay(arguments.replay, arguments.device, arguments.settings);
  for (const std::string& note : report.notes) complain(note);
  print(arguments.json ? as_json(report) : as_text(report));

  const bool corrupt = report.corrupt_blocks.value_or(0) != 0;
  if (report.failed_allocations != 0) complain(report.first_failure);
  if (corrupt) complain("blocks were overwritten while they were live");
  return report.failed_allocations != 0 || corrupt ? ExitStatus::failed : ExitStatus::ok;
}

ExitStatus run_doctor(const Arguments& arguments) {
  const Gpu gpu(arguments.settings, arguments.device);
  const DoctorReport report = examine(gpu, arguments.settings);
  print(arguments.json ? as_json(report) : as_text(report));
  if (report.ok()) return ExitStatus::ok;
  complain("the self-test failed");
  return ExitStatus::failed;
}

ExitStatus run(int argc, const char* const* argv) {
  try {
    const Arguments arguments = parse_arguments(argc, argv);
    for (const std::string& warning : arguments.warnings) complain(warning);
    if (arguments.action == Arguments::Action::run) {
      run_preloaded(arguments.run, arguments.settings);
    }
    if (arguments.action == Arguments::Action::replay) return run_replay(arguments);
    if (arguments.action == Arguments::Action::doctor) return run_doctor(arguments);
    if (arguments.action == Arguments::Action::stats) return run_stats(arguments.stats);
    const bool reports = arguments.action == Arguments::Action::report;
    print(reports ? report::run(arguments.report) : arguments.text);
    return ExitStatus::ok;
  } catch (const Failure& failure) {
    complain(failure.what());
    return failure.status();
  } catch (const TraceError& error) {
    complain(error.what());
    return ExitStatus::bad_input;
  } catch (const SnapshotError& error) {
    complain(error.what());
    return ExitStatus::bad_input;
  } catch (const std::exception& error) {
    complain(error.what());
    return ExitStatus::failed;
  }
}

}  // namespace
}  // namespace warmpool::command

int main(int argc, char** argv) { return static_cast<int>(warmpool::command::run(argc, argv)); }
