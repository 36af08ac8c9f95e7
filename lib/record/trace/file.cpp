#include "record/trace/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"

namespace warmpool::recorder {
namespace {

namespace fs = std::filesystem;

// Opening a pipe that nobody reads would otherwise never end.
constexpr int kFlags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

[[noreturn]] void refuse(int error) {
  throw std::runtime_error(std::generic_category().message(error));
}

// Creates the first of "a.1.trace", "a.2.trace" and so on that is not there.
std::pair<std::string, int> create_beside(const fs::path& path) {
  for (unsigned number = 1;; ++number) {
    fs::path name = path;
    name.replace_extension(formatted(".{}{}", number, path.extension().string()));
    const int descriptor = open(name.c_str(), kFlags | O_EXCL, 0666);
    if (descriptor >= 0) return {name, descriptor};
    if (errno != EEXIST) refuse(errno);
  }
}

void move_aside(const std::string& path) {
  const fs::path target = fs::canonical(path);
  const auto [name, descriptor] = create_beside(target);
  close(descriptor);
  if (rename(target.c_str(), name.c_str()) != 0) {
    const int error = errno;
    unlink(name.c_str());
    refuse(error);
  }
  log::write(LogLevel::warn, "the earlier " + printable(path) + " is kept as " + printable(name));
}

}  // namespace

File::File(const std::string& path) : path_(path) {
  try {
    if (try_to_take()) return;
    const auto [name, descriptor] = create_beside(path);
    path_ = name;
    adopt(descriptor);
    flock(descriptor_, LOCK_EX | LOCK_NB);
    log::write(LogLevel::warn, "another process is recording to " + printable(path) +
                                   ", so this one records to " + printable(name) +
                                   "; %p in the name gives each process a file of its own");
  } catch (...) {
    close();
    throw;
  }
}

bool File::try_to_take() {
  while (true) {
    const int created = open(path_.c_str(), kFlags | O_EXCL, 0666);
    adopt(created >= 0 ? created : open(path_.c_str(), kFlags, 0666));
    // Where the file system has no locks, only a file's creator may take it.
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || created < 0)) {
      return false;
    }
    struct stat named {};
    // Another process may have moved it aside before the lock was ours.
    if (stat(path_.c_str(), &named) != 0 || !id_ || named.st_ino != id_->second) continue;
    if (!S_ISREG(named.st_mode) || named.st_size == 0) return true;
    move_aside(path_);
  }
}

void File::adopt(int descriptor) {
  if (descriptor < 0) refuse(errno);
  close();
  // Above the numbers that programs and scripts choose for themselves.
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 512);
  if (descriptor_ < 0) {
    descriptor_ = descriptor;
  } else {
    ::close(descriptor);
  }
  fcntl(descriptor_, F_SETFL, 0);
  id_ = file_behind(descriptor_);
}

void File::append(std::string_view bytes) {
  if (error_ != 0) refuse(error_);
  if (!still_holds(descriptor_, id_)) throw std::runtime_error("the program has closed the file");
  error_ = write_all(descriptor_, bytes);
  if (error_ != 0) refuse(error_);
}

void File::close() noexcept {
  if (still_holds(descriptor_, id_)) ::close(descriptor_);
  descriptor_ = -1;
}

}  // namespace warmpool::recorder
