#include "inspect/snapshot/published_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <system_error>

#include "base/text.hpp"

namespace warmpool {
namespace {

constexpr std::string_view kPrefix = "warmpool-";
constexpr std::string_view kSuffix = ".stats";
constexpr std::string_view kDraft = ".draft";
constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::size_t kRandomDigits = 16;

// Returns nothing unless `name` is that of a published file or of its draft.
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

}  // namespace

std::map<std::string, std::int64_t> list_published(const std::string& folder) {
  const auto close_folder = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close_folder)> entries(opendir(folder.c_str()));
  if (!entries) throw std::system_error(errno, std::generic_category());
  std::map<std::string, std::int64_t> paths;
  // The folder is listed twice, since a long listing can miss a name that is renamed over
  // meanwhile.
  for (int pass = 0; pass < 2; ++pass) {
    rewinddir(entries.get());
    while (const dirent* entry = readdir(entries.get())) {
      if (const auto pid = pid_in(entry->d_name)) paths[inside(folder, entry->d_name)] = *pid;
    }
  }
  return paths;
}

bool is_draft(std::string_view path) { return !path.ends_with(kSuffix); }

WriterProbe::WriterProbe(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)),
      state_(judge(path)),
      error_(errno) {}

WriterProbe::~WriterProbe() {
  if (descriptor_ < 0) return;
  // Closing alone would leave the lock with a child that was forked meanwhile.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

WriterProbe::State WriterProbe::judge(const std::string& path) {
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
  // If the name now has another file, the writer has just replaced the open one, which is whole
  // and only a moment old.
  return now.st_ino == status_.st_ino ? State::abandoned : State::running;
}

int open_folder_of(const std::string& path) {
  return open((path.substr(0, path.rfind('/') + 1) + '.').c_str(), O_RDONLY | O_CLOEXEC);
}

struct flock watch_lock_for(const std::string& path, short type) {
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

bool is_watched(const std::string& path) {
  struct flock lock = watch_lock_for(path, F_WRLCK);
  const int folder = open_folder_of(path);
  if (folder < 0) return false;
  const bool locked = fcntl(folder, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(folder);
  return locked;
}

void sweep_published(const std::string& folder) {
  for (const auto& [path, pid] : list_published(folder)) {
    const WriterProbe probe(path);
    if (probe.state() == WriterProbe::State::abandoned) unlink(path.c_str());
  }
}

bool is_abandoned(const std::string& path) {
  return WriterProbe(path).state() == WriterProbe::State::abandoned;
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
  return inside(folder,
                formatted("{}{}-{:0{}x}{}", kPrefix, getpid(), random, kRandomDigits, kSuffix));
}

std::string draft_path(const std::string& published_path, unsigned serial) {
  return formatted("{}{}{}", published_path, kDraft, serial);
}

}  // namespace warmpool
