#include "stats/survey.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <thread>

#include <unistd.h>

#include "base/printable.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "formats/snapshot/file.hpp"

namespace warmpool::command {
namespace {

namespace fs = std::filesystem;

// A process notices a watch within a quarter of a second, unless it is stopped.
constexpr std::chrono::milliseconds kLongestWait{1000};
constexpr std::chrono::milliseconds kBetweenLooks{25};

constexpr const char* kHowToBeAllowed =
    "run as the same user or as root, or start the program with WARMPOOL_PUBLISH_MODE=0644";

std::vector<PublishedFile> files_in(const std::string& folder) {
  try {
    return read_published(folder);
  } catch (const std::system_error& error) {
    const bool forbidden = error.code() == std::errc::permission_denied;
    throw Failure(forbidden ? ExitStatus::failed : ExitStatus::bad_input,
                  "cannot list the folder " + printable(folder) + ": " + error.code().message());
  }
}

bool is_number(const std::string& text) {
  return text.find_first_not_of("0123456789") == std::string::npos;
}

[[noreturn]] void refuse_unknown(pid_t pid, const std::string& text, const std::string& folder) {
  const bool exists = pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
  throw Failure(
      ExitStatus::bad_input,
      exists ? "process " + text + " publishes nothing in " + printable(folder) +
                   "\n  it has not used a pool, or has WARMPOOL_PUBLISH=off, another folder, or "
                   "another PID in its container; `warmpool stats` lists those that do"
             : "there is no process " + text +
                   "\n  if it ran out of memory, its error names a snapshot: give that file; "
                   "`warmpool stats` lists the running processes");
}

std::string describe_process(const Snapshot& snapshot) {
  return formatted("{} on {} {}", snapshot.pid, printable(snapshot.host),
                   excerpt(snapshot.command));
}

[[noreturn]] void refuse_ambiguous(const std::vector<PublishedFile>& files) {
  std::string text = formatted(
      "{} files have the PID {}, from different containers or copies of the library; give one of "
      "them:",
      files.size(), files.front().pid);
  for (const PublishedFile& file : files) {
    text += "\n  " + printable(file.path) + "  " +
            (file.problem.empty() ? describe_process(file.snapshot) : "(cannot be read)");
  }
  throw Failure(ExitStatus::bad_input, text);
}

Process read_process(const std::string& path) {
  if (access(path.c_str(), R_OK) != 0 && errno == EACCES) {
    throw Failure(ExitStatus::failed, "cannot read " + printable(path) + ": Permission denied");
  }
  std::error_code error;
  if (fs::is_regular_file(path, error) && !fs::is_empty(path, error) && !is_snapshot(path)) {
    throw Failure(ExitStatus::bad_input,
                  printable(path) + " is not a snapshot; if it is a trace, see `warmpool report`");
  }
  Process process{path, false, read_snapshot(path)};
  const fs::path real = fs::canonical(path, error);
  process.running = process.snapshot.reason == "published" && !error && !is_abandoned(real);
  return process;
}

bool lacks_the_drivers_figures(const Snapshot& snapshot) {
  const auto has_them = [](const PoolSnapshot& pool) { return pool.free_bytes.has_value(); };
  return !snapshot.pools.empty() && std::ranges::none_of(snapshot.pools, has_them);
}

bool has_answered(const std::string& file) {
  try {
    return !lacks_the_drivers_figures(read_snapshot(file));
  } catch (const SnapshotError&) {
    return true;  // It has ended.
  }
}

}  // namespace

Surveyor::Surveyor(const StatsOptions& options)
    : target_(options.target), folder_(options.folder) {}

Survey Surveyor::look() {
  Survey survey = read();
  std::vector<std::string> awaited = watch(survey);
  if (awaited.empty()) return survey;
  for (const Stopwatch waited; !awaited.empty() && waited.elapsed() < kLongestWait;) {
    std::this_thread::sleep_for(kBetweenLooks);
    std::erase_if(awaited, has_answered);
  }
  Survey later = read();
  if (target_.empty() || !later.processes.empty()) return later;
  survey.processes.front().running = false;
  return survey;
}

// Watches the running processes. Returns the newly watched files that still lack the driver's
// figures.
std::vector<std::string> Surveyor::watch(const Survey& survey) {
  std::vector<std::string> files;
  std::vector<std::string> awaited;
  for (const Process& process : survey.processes) {
    if (!process.running) continue;
    std::error_code ignored;
    const std::string& file = files.emplace_back(fs::canonical(process.file, ignored));
    if (std::ranges::count(watched_, file) == 0 && lacks_the_drivers_figures(process.snapshot)) {
      awaited.push_back(file);
    }
  }
  std::erase(files, "");
  watch_ = std::make_unique<Watch>(files);
  watched_ = std::move(files);
  return awaited;
}

Survey Surveyor::read() {
  if (target_.empty()) return look_at_all();
  Survey survey;
  std::error_code ignored;
  try {
    Process process = is_number(target_) ? find_pid() : read_process(target_);
    if (was_running_ && !process.running) return survey;
    was_running_ = process.running;
    target_ = process.file;
    survey.processes.push_back(std::move(process));
  } catch (const SnapshotError&) {
    if (!was_running_ || fs::exists(target_, ignored)) throw;
  }
  return survey;
}

Survey Surveyor::look_at_all() const {
  Survey survey;
  std::size_t forbidden = 0;
  for (PublishedFile& file : files_in(folder_)) {
    if (file.problem.empty()) {
      survey.processes.push_back({file.path, true, std::move(file.snapshot)});
      continue;
    }
    ++survey.unreadable;
    if (file.forbidden) ++forbidden;
    if (!file.forbidden) survey.notes.push_back(file.problem);
  }
  if (forbidden != 0) {
    survey.notes.push_back("no permission to read " + count_of(forbidden, "file") + " in " +
                           printable(folder_) + ": " + kHowToBeAllowed);
  }
  return survey;
}

Process Surveyor::find_pid() const {
  pid_t pid = -1;
  std::from_chars(target_.data(), target_.data() + target_.size(), pid);
  std::vector<PublishedFile> files = files_in(folder_);
  std::erase_if(files, [pid](const PublishedFile& file) { return file.pid != pid; });
  if (files.empty()) {
    std::error_code ignored;
    if (fs::is_regular_file(target_, ignored)) return read_process("./" + target_);
    refuse_unknown(pid, target_, folder_);
  }
  if (files.size() > 1) refuse_ambiguous(files);
  PublishedFile& file = files.front();
  if (file.forbidden) throw Failure(ExitStatus::failed, file.problem + "\n  " + kHowToBeAllowed);
  if (!file.problem.empty()) throw Failure(ExitStatus::bad_input, file.problem);
  return {file.path, true, std::move(file.snapshot)};
}

}  // namespace warmpool::command
