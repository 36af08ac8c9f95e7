#include "base/appended_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace warmpool {
namespace {

namespace fs = std::filesystem;

constexpr int kAppend = O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY;

}  // namespace

bool append_by_name(const std::string& path, std::string_view text) noexcept {
  const int file = open(path.c_str(), kAppend | O_CLOEXEC | O_NONBLOCK, 0666);
  if (file < 0) return false;
  fcntl(file, F_SETFL, O_APPEND);  // Clears O_NONBLOCK, so that a write waits at a full pipe.
  const int error = write_all(file, text);
  close(file);
  return error == 0;
}

AppendedFile::AppendedFile(const std::string& path) {
  std::error_code ignored;
  fs::create_directories(fs::path(path).parent_path(), ignored);
  // No O_CLOEXEC: a pipe's reader would leave if an exec, such as that of `warmpool run`, closed
  // it.
  const int file = open(path.c_str(), kAppend, 0666);
  if (file < 0) throw std::system_error(errno, std::generic_category());
  if (!fs::is_fifo(path, ignored)) name_ = fs::canonical(path, ignored);
  if (name_.empty()) {
    kept_ = file;
    id_ = file_behind(file);
  } else {
    close(file);
  }
}

AppendedFile::~AppendedFile() {
  if (still_holds(kept_, id_)) close(kept_);
}

bool AppendedFile::append(std::string_view text) const noexcept {
  if (!name_.empty()) return append_by_name(name_, text);
  return still_holds(kept_, id_) && write_all(kept_, text) == 0;
}

}  // namespace warmpool
