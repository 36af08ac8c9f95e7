#include "base/paths.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/files.hpp"
#include "base/text.hpp"

namespace warmpool::paths {
namespace {

namespace fs = std::filesystem;

// The underscore keeps it apart from the WARMPOOL_* variables, which are the settings.
constexpr const char* kRunVariable = "_WARMPOOL_RUN";
constexpr int kMostNames = 100;

std::int64_t nanoseconds_of(const timespec& time) {
  return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

timespec now() noexcept {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return time;
}

std::int64_t loaded_at() noexcept {
  static const std::int64_t time = nanoseconds_of(now());
  return time;
}

[[gnu::constructor]] void note_loading() { loaded_at(); }

std::int64_t start_of_run() {
  std::int64_t start = loaded_at();
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (const char* text = std::getenv(kRunVariable)) {
    std::from_chars(text, text + std::strlen(text), start);
  }
  return start;
}

// A file is claimed if it was modified since the run began. Unlike a lock, that mark outlasts the
// process that set it. A path that cannot be opened counts as ours, so that its writer reports why.
bool try_to_claim(const std::string& path) {
  struct stat status {};
  if (descriptor_named(path)) return true;
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) return true;
  int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  bool ours = file >= 0;
  if (!ours && errno == EEXIST) file = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return true;
  if (!ours) {
    const bool locked_by_another = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    ours = !locked_by_another && fstat(file, &status) == 0 &&
           nanoseconds_of(status.st_mtim) < start_of_run();
  }
  const std::array<timespec, 2> times = {now(), now()};
  if (ours) futimens(file, times.data());
  close(file);
  return ours;
}

std::string claim_afresh(const fs::path& wanted) {
  fs::path path = wanted;
  for (int tried = 1; tried < kMostNames && !try_to_claim(path); ++tried) {
    const std::string serial = tried > 1 ? formatted("-{}", tried) : "";
    path.replace_filename(formatted("{}.{}{}{}", wanted.stem().string(), getpid(), serial,
                                    wanted.extension().string()));
  }
  return path;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string expand(const std::string& pattern) {
  std::string path;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const char next = pattern[i] == '%' ? pattern[i + 1] : '\0';
    if (next == 'p' || next == 'h') {
      path += next == 'p' ? std::to_string(getpid()) : host_name();
    } else {
      path += pattern[i];
    }
    if (next == 'p' || next == 'h' || next == '%') ++i;
  }
  return path;
}

std::string escaped(const std::string& path) {
  std::string pattern;
  for (const char letter : path) pattern.append(letter == '%' ? 2 : 1, letter);
  return pattern;
}

std::string absolute(const std::string& pattern) {
  if (pattern.empty()) return pattern;
  std::error_code error;
  const std::string folder = fs::current_path(error);
  return error ? pattern : (fs::path(escaped(folder)) / pattern).string();
}

std::string claim(const std::string& pattern) {
  // Never destroyed, since exit handlers call in. The mutex is a leaf.
  static constinit std::mutex mutex;
  static constinit std::map<std::string, std::string>* claimed = nullptr;
  const std::string wanted = expand(pattern);
  const std::lock_guard lock(mutex);
  if (claimed == nullptr) claimed = new std::map<std::string, std::string>;
  std::string& path = (*claimed)[wanted];
  if (path.empty()) path = claim_afresh(wanted);
  return path;
}

// NOLINTNEXTLINE(concurrency-mt-unsafe)
void begin_run() { setenv(kRunVariable, std::to_string(nanoseconds_of(now())).c_str(), 1); }

}  // namespace warmpool::paths
