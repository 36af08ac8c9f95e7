#include "stats/locate.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/paths.hpp"
#include "base/printable.hpp"
#include "base/shell_word.hpp"
#include "base/text.hpp"
#include "formats/snapshot/file.hpp"
#include "inspect/snapshot_files.hpp"
#include "term/exit_status.hpp"

namespace warmpool::command {
namespace {

namespace fs = std::filesystem;

// The chain of parents is read while it may change, so it could seem to loop.
constexpr int kMostGenerations = 100;

struct ProcessStatus {
  char state = '?';
  pid_t parent = 0;
};

ProcessStatus status_of(std::int64_t pid) {
  std::string text;
  std::getline(std::ifstream(formatted("/proc/{}/stat", pid)), text, '\0');
  // The program's name comes before these fields, and may itself have spaces and brackets.
  ProcessStatus status;
  std::istringstream(text.substr(text.rfind(')') + 1)) >> status.state >> status.parent;
  return status;
}

// A process that its parent has not yet waited for has ended too.
bool is_alive(pid_t pid) {
  return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM) && status_of(pid).state != 'Z';
}

bool descends_from(const PublishedFile& file, pid_t ancestor) {
  // The PID of another host or container means nothing here.
  if (file.problem.empty() && file.snapshot.host != paths::host_name()) return false;
  std::int64_t pid = file.pid;
  for (int i = 0; i < kMostGenerations && pid > 0; ++i) {
    pid = status_of(pid).parent;
    if (pid == ancestor) return true;
  }
  return false;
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

Process process_in(PublishedFile& file) {
  if (file.forbidden) throw Failure(ExitStatus::failed, file.problem + "\n  " + kHowToBeAllowed);
  if (!file.problem.empty()) throw Failure(ExitStatus::bad_input, file.problem);
  return {file.path, true, std::move(file.snapshot)};
}

std::optional<std::string> out_of_memory_file(std::int64_t pid) {
  std::error_code no_folder;
  if (fs::temp_directory_path(no_folder).empty()) return std::nullopt;
  const fs::path folder = inspect::automatic_folder();
  // Another user may have made the folder, and put anything in it.
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0 || status.st_uid != geteuid()) return std::nullopt;
  // A second copy of the library in the process adds to the name after the dot.
  const std::string start = formatted("oom-{}-{}.", paths::host_name(), pid);
  std::optional<std::string> newest;
  auto newest_time = fs::file_time_type::min();
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(start) || !name.ends_with(".json")) continue;
    const auto time = entry.last_write_time(ignored);
    if (time <= newest_time || entry.file_size(ignored) == 0) continue;
    newest = entry.path();
    newest_time = time;
  }
  return newest;
}

std::string pointer_to_snapshot(const std::string& file) {
  return "it ran out of memory; see `warmpool stats " + shell_word(file) + "`";
}

Located locate_descendant(pid_t pid, std::vector<PublishedFile> files, const std::string& folder) {
  std::erase_if(files, [pid](const PublishedFile& file) { return !descends_from(file, pid); });
  if (files.size() == 1) {
    return {process_in(files.front()),
            formatted("process {} has no pool; showing process {}, which it started", pid,
                      files.front().pid)};
  }
  std::string text = formatted("process {} publishes nothing in {}", pid, printable(folder));
  if (files.empty()) {
    text +=
        "\n  it has not used a pool yet, or it runs with --observe, WARMPOOL_PUBLISH=off or"
        "\n  another folder, or it has another PID in its container"
        "\n  `warmpool stats` lists the processes that do publish";
    if (const auto file = out_of_memory_file(pid)) {
      text += "\n  a process with this PID saved a snapshot when " + pointer_to_snapshot(*file);
    }
  } else {
    text += ", but it started these; give one of them:";
  }
  for (const PublishedFile& file : files) {
    text += "\n  " + (file.problem.empty() ? describe_process(file.snapshot)
                                           : formatted("{} (cannot be read)", file.pid));
  }
  throw Failure(ExitStatus::bad_input, text);
}

Located locate_ended(pid_t pid, const std::string& text, bool must_run) {
  const std::optional<std::string> file = out_of_memory_file(pid);
  if (!file) {
    throw Failure(
        ExitStatus::bad_input,
        "there is no process " + text +
            ", and it left no out-of-memory snapshot here"
            "\n  if it had another user, host or TMPDIR, give the file that its error names"
            "\n  `warmpool stats` lists the running processes");
  }
  const std::string ended = "process " + text + " has ended";
  if (must_run) throw Failure(ExitStatus::bad_input, ended + "\n  " + pointer_to_snapshot(*file));
  return {read_process(*file), ended + "; showing its snapshot " + printable(*file)};
}

}  // namespace

std::vector<PublishedFile> published_in(const std::string& folder) {
  try {
    return read_published(folder);
  } catch (const std::system_error& error) {
    const bool forbidden = error.code() == std::errc::permission_denied;
    throw Failure(forbidden ? ExitStatus::failed : ExitStatus::bad_input,
                  "cannot list the folder " + printable(folder) + ": " + error.code().message());
  }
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

Located locate_pid(const std::string& pid, const std::string& folder, bool must_run) {
  pid_t number = -1;
  std::from_chars(pid.data(), pid.data() + pid.size(), number);
  std::vector<PublishedFile> own;
  std::vector<PublishedFile> others;
  for (PublishedFile& file : published_in(folder)) {
    (file.pid == number ? own : others).push_back(std::move(file));
  }
  if (own.size() > 1) refuse_ambiguous(own);
  if (own.size() == 1) return {process_in(own.front()), ""};
  std::error_code ignored;
  if (fs::is_regular_file(pid, ignored)) return {read_process("./" + pid), ""};
  return is_alive(number) ? locate_descendant(number, std::move(others), folder)
                          : locate_ended(number, pid, must_run);
}

std::optional<Process> last_shortage_of(const Snapshot& process) {
  const auto failed = [](const PoolSnapshot& pool) { return pool.stats.failed_allocations != 0; };
  const std::optional<std::string> file = out_of_memory_file(process.pid);
  if (!file || process.host != paths::host_name()) return std::nullopt;
  try {
    Process saved{*file, false, read_snapshot(*file)};
    // An older file is of an earlier process with this PID, unless this one had failed already.
    if (saved.snapshot.unix_milliseconds >= process.unix_milliseconds ||
        std::ranges::any_of(process.pools, failed)) {
      return saved;
    }
  } catch (const SnapshotError&) {  // NOLINT(bugprone-empty-catch): a newer file has displaced it.
  }
  return std::nullopt;
}

std::string ending_of(const Snapshot& process) {
  const std::optional<Process> saved = last_shortage_of(process);
  return "the process has ended" + (saved ? "\n  " + pointer_to_snapshot(saved->file) : "");
}

}  // namespace warmpool::command
