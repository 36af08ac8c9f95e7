#include "command/executable.hpp"

#include <elf.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace warmpool::command {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

fs::path find_program(const std::string& command) {
  if (command.find('/') != std::string::npos) return is_program(command) ? command : "";
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_program(fs::path(folder) / command)) return fs::path(folder) / command;
  }
  return {};
}

template <typename Record>
bool read_at(std::ifstream& file, Elf64_Off offset, Record& record) {
  file.seekg(static_cast<std::streamoff>(offset));
  return file.read(reinterpret_cast<char*>(&record), sizeof record).good();
}

// A program is static if it names no loader.
bool is_static(const fs::path& program) {
  std::ifstream file(program, std::ios::binary);
  Elf64_Ehdr header{};
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return false;
  }
  for (Elf64_Off index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (!read_at(file, header.e_phoff + index * header.e_phentsize, segment)) return false;
    if (segment.p_type == PT_INTERP) return false;
  }
  return true;
}

bool is_python(const fs::path& program) {
  const std::string name = program.filename();
  return name.starts_with("python") &&
         name.find_first_not_of("0123456789.", 6) == std::string::npos;
}

// Returns nothing for a program that is neither Python nor a Python script.
std::string python_of(const fs::path& program) {
  if (is_python(program)) return program;
  std::array<char, 256> start{};
  std::ifstream(program).get(start.data(), start.size());
  if (!std::string_view(start.data()).starts_with("#!")) return "";
  std::istringstream words(start.data() + 2);
  std::string interpreter;
  if (words >> interpreter && fs::path(interpreter).filename() == "env") words >> interpreter;
  return is_python(interpreter) ? interpreter : "";
}

}  // namespace

std::optional<std::string> python_without_package(const std::string& command) {
  constexpr int kLacksPackage = 3;
  std::string python = python_of(find_program(command));
  if (python.empty()) return std::nullopt;
  std::string flag = "-c";
  std::string code =
      "import importlib.util as u; raise SystemExit(0 if u.find_spec('_warmpool_startup') else " +
      std::to_string(kLacksPackage) + ")";
  const std::array<char*, 4> arguments = {python.data(), flag.data(), code.data(), nullptr};
  pid_t child = 0;
  int status = 0;
  const bool answered =
      posix_spawnp(&child, python.c_str(), nullptr, nullptr, arguments.data(), environ) == 0 &&
      waitpid(child, &status, 0) == child && WIFEXITED(status);
  return answered && WEXITSTATUS(status) == kLacksPackage ? std::optional(python) : std::nullopt;
}

std::optional<std::string> obstacle_to_preload(const std::string& command) {
  const fs::path program = find_program(command);
  struct stat status {};
  if (stat(program.c_str(), &status) != 0) return std::nullopt;
  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) return "is setuid";
  if ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) return "is setgid";
  if (getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0) {
    return "has file capabilities";
  }
  if (is_static(program)) return "is statically linked";
  return std::nullopt;
}

}  // namespace warmpool::command
