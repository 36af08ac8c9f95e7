#include <array>
#include <chrono>
#include <ctime>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "stats/figures.hpp"
#include "stats/views.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

std::string who(const Snapshot& snapshot) {
  std::string text = formatted("process {}", snapshot.pid);
  if (!snapshot.host.empty()) text += " on " + shortened(snapshot.host, 64);
  if (snapshot.rank) text += formatted(", rank {}", *snapshot.rank);
  if (snapshot.local_rank) text += formatted(", local rank {}", *snapshot.local_rank);
  if (!snapshot.job.empty()) text += ", job " + shortened(snapshot.job, 64);
  return text + ": " + shortened(snapshot.command, 200) + '\n';
}

std::string date_of(const Snapshot& snapshot) {
  if (snapshot.unix_milliseconds == 0) return "an unknown time";
  const std::time_t seconds = snapshot.unix_milliseconds / 1000;
  std::tm parts{};
  std::array<char, 64> text{};
  if (gmtime_r(&seconds, &parts) != nullptr) {
    std::strftime(text.data(), text.size(), "%F %T UTC", &parts);
  }
  return text.data();
}

std::string when(const Process& process) {
  const Snapshot& snapshot = process.snapshot;
  std::string text;
  if (process.running) {
    const std::uint64_t age = age_in_milliseconds(snapshot);
    text = formatted("running; these figures are {}.{} s old", age / 1000, age % 1000 / 100);
  } else if (snapshot.reason == "published") {
    text = "no longer updated; published at " + date_of(snapshot);
  } else {
    text = "snapshot (" + shortened(snapshot.reason, 40) + ") of " + date_of(snapshot);
  }
  if (snapshot.preloaded) text += "; preloaded";
  if (snapshot.simulated) text += "; simulated driver";
  return text + '\n';
}

}  // namespace

std::uint64_t age_in_milliseconds(const Snapshot& snapshot) {
  const auto now = std::chrono::duration_cast<std::chrono::milliseconds>(
      std::chrono::system_clock::now().time_since_epoch());
  return left_of(static_cast<std::uint64_t>(now.count()),
                 static_cast<std::uint64_t>(snapshot.unix_milliseconds));
}

std::string process_text(const Process& process) {
  const Snapshot& snapshot = process.snapshot;
  std::string text = who(snapshot) + when(process);
  if (!snapshot.error.empty()) text += "\nerror\n";
  for (const std::string_view line : lines_of(snapshot.error))
    text += "  " + printable(line) + '\n';

  const std::vector<std::string> advice = advice_for(snapshot);
  if (!advice.empty()) text += "\nadvice\n";
  for (const std::string& line : advice) text += "  " + line + '\n';

  if (snapshot.pools.empty()) text += "\nno pool is in use\n";
  for (const PoolSnapshot& pool : snapshot.pools) text += '\n' + pool_text(snapshot, pool);
  return text;
}

}  // namespace warmpool::command
