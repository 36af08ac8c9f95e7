#include "inspect/identity.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>

#include "base/paths.hpp"
#include "driver/driver.hpp"

namespace warmpool::inspect {
namespace {

constexpr std::size_t kLongestCommand = 1024;

// The innermost launcher comes first in each list: torchrun or mpirun may run under Slurm.
using Names = std::initializer_list<const char*>;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

std::optional<std::int64_t> first_number(Names names) {
  for (const char* name : names) {
    const std::string_view text = variable(name);
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc() && end == text.data() + text.size() && number >= 0) return number;
  }
  return std::nullopt;
}

std::string first_text(Names names) {
  for (const char* name : names) {
    // "none" is torchrun's default.
    if (const std::string_view text = variable(name); !text.empty() && text != "none")
      return std::string(text);
  }
  return {};
}

std::string command_line() {
  std::string text(kLongestCommand, '\0');
  std::ifstream("/proc/self/cmdline").read(text.data(), kLongestCommand);
  text.erase(text.find_last_not_of('\0') + 1);
  std::ranges::replace(text, '\0', ' ');
  return text;
}

}  // namespace

Snapshot identify_process() {
  Snapshot snapshot;
  snapshot.pid = getpid();
  snapshot.host = paths::host_name();
  snapshot.command = command_line();
  snapshot.rank =
      first_number({"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"});
  snapshot.local_rank = first_number(
      {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"});
  // The scheduler's id is the one that people look a job up by.
  snapshot.job = first_text({"SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "PMI_JOBID", "PMIX_NAMESPACE"});
  snapshot.simulated = driver::loaded() != nullptr && driver::loaded()->simulated;
  return snapshot;
}

}  // namespace warmpool::inspect
