#include "command/outputs.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/files.hpp"
#include "base/paths.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "term/exit_status.hpp"

namespace warmpool::command {
namespace {

// In `run --record ./app ./input`, the program stands where the file's name is missing.
bool is_a_program(const std::string& path) {
  std::array<char, 4> bytes{};
  std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size());
  const std::string_view start(bytes.data(), bytes.size());
  return start == "\177ELF" || start.starts_with("#!");
}

// Returns nothing if the file can be written.
std::string obstacle_to_writing(const std::filesystem::path& pattern) {
  const std::filesystem::path path = paths::expand(pattern);
  if (descriptor_named(path.native())) return "";
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (std::filesystem::is_directory(status)) return "it is a folder; name a file in it";
  if (std::filesystem::is_regular_file(status) && is_a_program(path)) {
    return "it is a program; the name of the file to write may be missing before it";
  }
  // Each process has its own folder if the folder's name has %p or %h.
  if (std::filesystem::exists(status) || pattern.parent_path() != path.parent_path()) return "";
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (!std::filesystem::is_directory(folder, error)) return "its folder does not exist";
  return access(folder.c_str(), W_OK) == 0 ? "" : std::strerror(errno);
}

}  // namespace

void check_outputs(const Settings& settings) {
  for (const char* name :
       {"record", "save-profile", "snapshot-at-exit", "snapshot-on-oom", "log-file"}) {
    const std::string pattern = settings.get(name);
    if (pattern.empty() || pattern == "auto" || pattern == "off") continue;
    if (const std::string obstacle = obstacle_to_writing(pattern); !obstacle.empty()) {
      throw Failure(ExitStatus::bad_input,
                    formatted("cannot write {} for --{}: {}", printable(pattern), name, obstacle));
    }
  }
}

}  // namespace warmpool::command
