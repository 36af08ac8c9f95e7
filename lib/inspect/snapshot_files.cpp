#include "inspect/snapshot_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/paths.hpp"
#include "base/printable.hpp"
#include "base/shell_word.hpp"
#include "inspect/identity.hpp"
#include "inspect/snapshot/json.hpp"
#include "inspect/snapshot_maker.hpp"

namespace warmpool::inspect {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

// After each snapshot of a shortage there is none for this long, nor for `kRestPerCost` times its
// cost.
constexpr std::chrono::seconds kShortestRest{1};
constexpr int kRestPerCost = 100;

// Limits for the snapshots that `snapshot-on-oom=auto` saves without being asked.
constexpr std::size_t kMostKept = 16;
constexpr std::size_t kMostBlocksListed = 100'000;
constexpr std::string_view kPrefix = "oom-";

// The folder's owner and mode are checked, because another user may have created it first.
fs::path private_folder() {
  fs::path folder = automatic_folder();
  mkdir(folder.c_str(), 0700);
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & 077) != 0) {
    fail(Code::operating_system,
         "cannot save a snapshot: " + printable(folder.native()) + " is not a private folder");
  }
  return folder;
}

void remove_oldest(const fs::path& folder) {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().native().starts_with(kPrefix))
      files.emplace_back(entry.last_write_time(ignored), entry.path());
  }
  std::ranges::sort(files, std::greater());
  for (std::size_t i = kMostKept; i < files.size(); ++i) fs::remove(files[i].second, ignored);
}

std::string save_automatically(Snapshot& snapshot) {
  const fs::path folder = private_folder();
  for (PoolSnapshot& pool : snapshot.pools) {
    if (pool.blocks.size() > kMostBlocksListed) pool.blocks.clear();
    if (pool.reserved.size() > kMostBlocksListed) pool.reserved.clear();
  }
  std::string path = paths::claim(paths::escaped(folder / kPrefix) + "%h-%p.json");
  write_snapshot(path, snapshot);
  remove_oldest(folder);
  return path;
}

std::string save_shortage(const std::string& setting, const std::string& error) {
  Snapshot snapshot = SnapshotMaker(SnapshotMaker::For::a_file).make("out-of-memory");
  snapshot.error = "warmpool: " + error;
  if (setting == kAutomatic) return save_automatically(snapshot);
  std::string path = paths::claim(setting);
  write_snapshot(path, snapshot);
  return path;
}

}  // namespace

fs::path automatic_folder() {
  return fs::absolute(fs::temp_directory_path()) / ("warmpool-" + std::to_string(geteuid()));
}

void write_snapshot(const std::string& path, const Snapshot& snapshot) {
  try {
    replace_file(path, to_json(snapshot));
  } catch (const std::invalid_argument& error) {
    fail(Code::operating_system,
         "cannot save the snapshot " + printable(path) + ": " + error.what());
  }
}

std::string claim_output(const std::string& pattern) {
  std::string path = paths::claim(pattern);
  if (const std::string wanted = paths::expand(pattern); path != wanted) {
    log::write(LogLevel::warn, "another part of this run has written " + printable(wanted) +
                                   ", so this one writes " + printable(path) +
                                   "\n  put %p in the name to give each process its own");
  }
  return path;
}

void save_at_end(const std::string& pattern) noexcept {
  if (pattern.empty()) return;
  try {
    const Snapshot snapshot = SnapshotMaker(SnapshotMaker::For::a_file).make("exit");
    write_snapshot(claim_output(pattern), snapshot);
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
}

std::string save_on_out_of_memory(const std::string& setting, const std::string& error,
                                  bool log_first) {
  struct Last {
    std::string line;
    Clock::time_point next;
  };
  // The lock is held during the save, so that a second thread's error cannot end the process before
  // the file is written. It comes before all other locks.
  static auto* const by_setting = new Guarded<std::map<std::string, Last>>;
  if (setting == kOff || process::cuda_is_gone()) return {};
  const auto all = by_setting->lock();
  Last& last = (*all)[setting];
  if (Clock::now() < last.next) return last.line;
  const Stopwatch stopwatch;
  std::string line;
  try {
    const std::string command =
        "`warmpool stats " + shell_word(save_shortage(setting, error)) + "`";
    line = "a snapshot is saved: " + command;
    if (log_first && last.line.empty()) log::write(LogLevel::warn, error + "\n  " + line);
    last.line = "a snapshot of an earlier shortage is saved: " + command;
  } catch (const std::exception& failure) {
    constexpr std::string_view kName = "warmpool: ";
    line = failure.what();
    last.line = line.erase(0, line.starts_with(kName) ? kName.size() : 0);
  }
  last.next =
      Clock::now() + std::max<Clock::duration>(kShortestRest, stopwatch.elapsed() * kRestPerCost);
  return line;
}

}  // namespace warmpool::inspect
