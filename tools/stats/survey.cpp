#include "stats/survey.hpp"

#include <algorithm>
#include <filesystem>
#include <thread>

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

bool is_number(const std::string& text) {
  return text.find_first_not_of("0123456789") == std::string::npos;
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
    : target_(options.target),
      folder_(options.folder),
      must_run_(options.watch || options.prometheus) {}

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
    Located found = is_number(target_) ? locate_pid(target_, folder_, must_run_)
                                       : Located{read_process(target_), ""};
    Process& process = found.process;
    if (!found.note.empty()) notes_ = {std::move(found.note)};
    survey.notes = notes_;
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
  for (PublishedFile& file : published_in(folder_)) {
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

}  // namespace warmpool::command
