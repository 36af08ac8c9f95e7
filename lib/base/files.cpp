#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "base/text.hpp"

namespace warmpool {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(int error) {
  throw std::invalid_argument(std::generic_category().message(error));
}

void write_or_refuse(int descriptor, std::string_view text) {
  if (const int error = write_all(descriptor, text)) refuse(error);
}

class File {
 public:
  File(const std::string& path, int flags)
      : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) refuse(errno);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  [[nodiscard]] std::string read_all(Bytes most) const {
    struct stat status {};
    if (fstat(descriptor_, &status) != 0) refuse(errno);
    const auto expected = static_cast<Bytes>(status.st_size);
    std::string text;
    Bytes size = 0;
    for (ssize_t got = 1; got != 0;) {
      if (std::max(size, expected) > most) {
        throw std::invalid_argument("it is larger than " + to_text(most));
      }
      // Files in /proc claim to be empty.
      if (size == text.size()) text.resize(std::max(2 * size, expected + kKiB));
      got = read(descriptor_, &text[size], text.size() - size);
      if (got < 0 && errno != EINTR) refuse(errno);
      if (got > 0) size += static_cast<Bytes>(got);
    }
    text.resize(size);
    return text;
  }

  void write(std::string_view text) const { write_or_refuse(descriptor_, text); }

  void wait_when_full() const { fcntl(descriptor_, F_SETFL, 0); }

  void flush() const {
    if (fsync(descriptor_) != 0 && errno != EINVAL) refuse(errno);
  }

 private:
  int descriptor_;
};

sigset_t set_of(std::initializer_list<int> signals) noexcept {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

}  // namespace

int write_all(int descriptor, std::string_view bytes) noexcept {
  // A failed write sends its signal to the thread that wrote, which may be the program's.
  const sigset_t held = set_of({SIGPIPE, SIGXFSZ});
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &held, &before);
  int error = 0;
  while (!bytes.empty() && error == 0) {
    const ssize_t put = write(descriptor, bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) error = errno;
    if (put > 0) bytes.remove_prefix(static_cast<Bytes>(put));
  }
  if (error == EPIPE || error == EFBIG) {
    const sigset_t raised = set_of({error == EPIPE ? SIGPIPE : SIGXFSZ});
    const timespec no_wait{};
    sigtimedwait(&raised, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

std::optional<int> descriptor_named(std::string_view path) noexcept {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (!path.starts_with(folder)) continue;
    int number = 0;
    const auto [end, error] = std::from_chars(path.begin() + folder.size(), path.end(), number);
    if (error == std::errc() && end == path.end()) return number;
  }
  return std::nullopt;
}

std::optional<FileId> file_behind(int descriptor) noexcept {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

std::string read_file(const std::string& path, Bytes most) {
  std::error_code error;
  // Opening a pipe that nobody writes to would never end.
  if (const auto status = fs::status(path, error);
      fs::exists(status) && !fs::is_regular_file(status)) {
    throw std::invalid_argument("it is not a regular file");
  }
  return File(path, O_RDONLY).read_all(most);
}

void replace_file(const std::string& path, std::string_view contents) {
  replace_file(path, [&](const Write& write) { write(contents); });
}

void replace_file(const std::string& path, const std::function<void(const Write&)>& produce) {
  if (path.empty()) refuse(ENOENT);
  if (const std::optional<int> descriptor = descriptor_named(path)) {
    return produce([&](std::string_view text) { write_or_refuse(*descriptor, text); });
  }
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  // Renaming would put a file in the place of something like /dev/null.
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    const File special(path, O_WRONLY | O_NONBLOCK | O_NOCTTY);
    special.wait_when_full();
    return produce([&](std::string_view text) { special.write(text); });
  }
  const fs::path target = fs::exists(status) ? fs::canonical(path, error) : fs::path(path);
  static constinit std::atomic<unsigned> serial = 0;  // It guards no data.
  // The name includes the time, since processes in different containers share ids.
  const std::string draft =
      formatted("{}.{}-{}-{}.tmp", target.string(), getpid(), ++serial,
                fs::file_time_type::clock::now().time_since_epoch().count() & 0xFFFFFFF);
  const File file(draft, O_WRONLY | O_CREAT | O_EXCL);
  try {
    produce([&](std::string_view text) { file.write(text); });
    file.flush();
    if (fs::exists(status)) fs::permissions(draft, status.permissions(), error);
    if (rename(draft.c_str(), target.c_str()) != 0) refuse(errno);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace warmpool
