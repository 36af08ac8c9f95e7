#include "inspect/snapshot/published_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <system_error>

#include "base/printable.hpp"
#include "inspect/snapshot/json.hpp"

namespace warmpool {
namespace {

constexpr std::string_view kPrefix = "warmpool-";
constexpr std::string_view kSuffix = ".stats";
constexpr std::string_view kDraft = ".draft";
constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::size_t kRandomDigits = 16;

// Empty unless it is the name of a published file or of its draft.
std::optional<std::int64_t> pid_in(std::string_view name) {
  if (!name.starts_with(kPrefix)) return {};
  std::uint32_t pid = 0;
  const auto [end, error] = std::from_chars(name.begin() + kPrefix.size(), name.end(), pid);
  std::string_view rest(end, name.end());
  if (error != std::errc() || !rest.starts_with('-')) return {};
  if (rest.find_first_not_of(kHexDigits, 1) != 1 + kRandomDigits) return {};
  rest.remove_prefix(1 + kRandomDigits);
  if (rest != kSuffix && !rest.starts_with(std::string(kSuffix).append(kDraft))) return {};
  return pid;
}

std::string inside(const std::string& folder, std::string_view name) {
  return folder + (folder.ends_with('/') ? "" : "/") + std::string(name);
}

// Paths, and the PIDs in them.
std::map<std::string, std::int64_t> list(const std::string& folder) {
  const auto close_folder = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close_folder)> entries(opendir(folder.c_str()));
  if (!entries) throw std::system_error(errno, std::generic_category());
  std::map<std::string, std::int64_t> paths;
  // Twice, since a long listing can miss a name that is renamed over meanwhile.
  for (int pass = 0; pass < 2; ++pass) {
    rewinddir(entries.get());
    while (const dirent* entry = readdir(entries.get())) {
      if (const auto pid = pid_in(entry->d_name)) paths[inside(folder, entry->d_name)] = *pid;
    }
  }
  return paths;
}

// Opens a file and asks whether its writer runs. Anyone may have put a link or a pipe there.
class Probe {
 public:
  enum class State { running, abandoned, absent, unknown };

  explicit Probe(const std::string& path)
      : descriptor_(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)),
        state_(judge(path)),
        error_(errno) {}
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe() {
    if (descriptor_ < 0) return;
    // A child forked meanwhile would keep the lock.
    flock(descriptor_, LOCK_UN);
    close(descriptor_);
  }

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] int error() const { return error_; }

  [[nodiscard]] std::string read() const {
    const auto size = static_cast<std::size_t>(status_.st_size);
    if (size > kLargestPublishedFile) throw std::system_error(EFBIG, std::generic_category());
    std::string text(size, '\0');
    const ssize_t got = pread(descriptor_, text.data(), size, 0);
    if (got < 0) throw std::system_error(errno, std::generic_category());
    text.resize(static_cast<std::size_t>(got));
    return text;
  }

 private:
  State judge(const std::string& path) {
    if (descriptor_ < 0) {
      return errno == ENOENT || errno == ELOOP || errno == ENXIO ? State::absent : State::unknown;
    }
    if (fstat(descriptor_, &status_) != 0) return State::unknown;
    if (!S_ISREG(status_.st_mode)) return State::absent;
    if (flock(descriptor_, LOCK_SH | LOCK_NB) != 0) {
      return errno == EWOULDBLOCK ? State::running : State::unknown;
    }
    struct stat now {};
    if (lstat(path.c_str(), &now) != 0) return State::absent;
    // Otherwise its writer has just replaced it, and what is open is whole and a moment old.
    return now.st_ino == status_.st_ino ? State::abandoned : State::running;
  }

  int descriptor_;
  struct stat status_ {};
  State state_;
  int error_;
};

void fill(PublishedFile& file, const Probe& probe) {
  try {
    if (probe.state() == Probe::State::unknown) {
      throw std::system_error(probe.error(), std::generic_category());
    }
    file.snapshot = parse_snapshot(probe.read(), file.path);
  } catch (const std::system_error& error) {
    file.forbidden = error.code() == std::errc::permission_denied;
    file.problem = "cannot read " + printable(file.path) + ": " + error.code().message();
  } catch (const SnapshotError& error) {
    file.problem = error.what();
  }
}

int open_folder_of(const std::string& path) {
  return open((path.substr(0, path.rfind('/') + 1) + '.').c_str(), O_RDONLY | O_CLOEXEC);
}

struct flock lock_for(const std::string& path, short type) {
  const std::string digits = publisher_of(path);
  std::uint64_t random = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), random, 16);
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = static_cast<off_t>(random >> 2U);
  lock.l_len = 1;
  return lock;
}

}  // namespace

Watch::Watch(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (folder_ < 0) folder_ = open_folder_of(path);
    struct flock lock = lock_for(path, F_RDLCK);
    fcntl(folder_, F_OFD_SETLK, &lock);
  }
}

Watch::~Watch() {
  if (folder_ >= 0) close(folder_);
}

bool is_watched(const std::string& path) {
  struct flock lock = lock_for(path, F_WRLCK);
  const int folder = open_folder_of(path);
  if (folder < 0) return false;
  const bool locked = fcntl(folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(folder);
  return locked;
}

std::vector<PublishedFile> read_published(const std::string& folder) {
  std::vector<PublishedFile> files;
  for (const auto& [path, pid] : list(folder)) {
    const Probe probe(path);
    if (probe.state() == Probe::State::abandoned) {
      unlink(path.c_str());
    } else if (probe.state() != Probe::State::absent && path.ends_with(kSuffix)) {
      PublishedFile& file = files.emplace_back();
      file.path = path;
      file.pid = pid;
      fill(file, probe);
    }
  }
  std::stable_sort(files.begin(), files.end(),
                   [](const PublishedFile& a, const PublishedFile& b) { return a.pid < b.pid; });
  return files;
}

void sweep_published(const std::string& folder) {
  for (const auto& [path, pid] : list(folder)) {
    if (const Probe probe(path); probe.state() == Probe::State::abandoned) unlink(path.c_str());
  }
}

bool is_abandoned(const std::string& path) {
  return Probe(path).state() == Probe::State::abandoned;
}

std::string publisher_of(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return pid_in(name) ? std::string(name.substr(name.find('.') - kRandomDigits, kRandomDigits))
                      : "";
}

std::string new_published_path(const std::string& folder) {
  std::uint64_t random = 0;
  if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0) {
    random =
        static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
  }
  std::string name = std::string(kPrefix) + std::to_string(getpid()) + '-';
  for (std::size_t i = 0; i < kRandomDigits; ++i, random >>= 4U) name += kHexDigits[random & 0xfU];
  return inside(folder, name.append(kSuffix));
}

std::string draft_path(const std::string& published_path, unsigned serial) {
  return published_path + std::string(kDraft) + std::to_string(serial);
}

}  // namespace warmpool
