// Finds the figures that the command line asks for.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "stats/locate.hpp"
#include "stats/stats.hpp"

namespace warmpool::command {

struct Survey {
  std::vector<Process> processes;
  std::size_t unreadable = 0;
  // Why the unreadable files cannot be read, or why the process is not the one that was named.
  std::vector<std::string> notes;
};

// Reads the same target again and again, and watches the running processes in it.
class Surveyor {
 public:
  explicit Surveyor(const StatsOptions& options);

  // With a target, the survey has that one process, or none once it has been seen running and has
  // ended. Throws Failure or SnapshotError.
  Survey look();

 private:
  Survey read();
  std::vector<std::string> watch(const Survey& survey);
  [[nodiscard]] Survey look_at_all() const;

  // A PID is replaced by its file's path, since a later process may reuse the PID.
  std::string target_;
  std::string folder_;
  bool must_run_;  // Old figures must not be repeated, or exported, as if they were current.
  std::vector<std::string> notes_;
  bool was_running_ = false;
  std::vector<std::string> watched_;
  std::unique_ptr<Watch> watch_;
};

}  // namespace warmpool::command
