// The founder keeps an empty file in memory, and a member with output makes it longer. Members
// reach the file through /proc, since launchers close the descriptors that their children would
// inherit.
#include "base/process/family.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/descriptors.hpp"
#include "base/text.hpp"

namespace warmpool::family {
namespace {

namespace fs = std::filesystem;

// The underscore keeps it apart from the WARMPOOL_* variables, which are the settings.
constexpr const char* kVariable = "_WARMPOOL_FAMILY";
constexpr const char* kFileName = "warmpool-family";

// Set once, and never destroyed. The program may clear its environment later.
constinit const std::string* flag_path = nullptr;

std::string own_descriptors() { return formatted("/proc/{}/fd/", getpid()); }

// The founder may have ended, or closed the descriptor and reused its number.
bool flag_exists() {
  std::error_code ignored;
  return flag_path != nullptr &&
         fs::read_symlink(*flag_path, ignored) == formatted("/memfd:{} (deleted)", kFileName);
}

}  // namespace

void join_if_inherited() {
  const char* inherited = std::getenv(kVariable);
  if (inherited != nullptr && flag_path == nullptr) flag_path = new std::string(inherited);
}

void found_unless_member() {
  join_if_inherited();
  if (flag_path != nullptr) return;
  const int file = memfd_create(kFileName, MFD_CLOEXEC);
  // It stays open across an exec, after which the process is still the founder.
  const int kept = copy_out_of_the_way(file, F_DUPFD);
  close(file);
  flag_path = new std::string(formatted("{}{}", own_descriptors(), kept));
  setenv(kVariable, flag_path->c_str(), 1);
}

void note_output() noexcept {
  std::error_code ignored;
  if (flag_exists()) fs::resize_file(*flag_path, 1, ignored);
}

bool is_silent_founder() {
  if (flag_path == nullptr || !flag_path->starts_with(own_descriptors())) return false;
  std::error_code ignored;
  return !flag_exists() || fs::file_size(*flag_path, ignored) == 0;
}

}  // namespace warmpool::family
