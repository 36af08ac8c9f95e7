#include "inspect/snapshot/published.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/printable.hpp"
#include "inspect/snapshot/json.hpp"
#include "inspect/snapshot/published_folder.hpp"

namespace warmpool {
namespace {

constexpr int kAttempts = 8;

[[noreturn]] void refuse(int error) { throw std::system_error(error, std::generic_category()); }

// The program may change its working folder later.
std::string absolute(const std::string& folder) {
  std::error_code error;
  const auto path = std::filesystem::absolute(folder, error);
  return error ? folder : path.string();
}

// The descriptor is never 0, 1 or 2. A program that has closed those would write its output to it.
int create(const std::string& path) {
  const int first = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (first < 0 || first > STDERR_FILENO) return first;
  const int moved = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(first);
  if (moved < 0) unlink(path.c_str());
  return moved;
}

void* map_for_this_process_alone(int descriptor) {
  void* const mapping = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, descriptor, 0);
  if (mapping == MAP_FAILED) return nullptr;
  if (madvise(mapping, 1, MADV_DONTFORK) == 0) return mapping;
  munmap(mapping, 1);
  return nullptr;
}

}  // namespace

void Publication::Lock::close_descriptor() noexcept {
  if (const int number = descriptor; still_holds(number, file)) close(number);
  descriptor = -1;
}

void Publication::Lock::release() noexcept {
  close_descriptor();
  if (mapping != nullptr) munmap(mapping, 1);
  mapping = nullptr;
}

Publication::Publication(const std::string& folder, unsigned mode)
    : folder_(absolute(folder.empty() ? kDefaultPublishFolder : folder)),
      path_(new_published_path(folder_)),
      mode_(mode & 0666U),
      pid_(getpid()) {}

bool Publication::in_child() const noexcept { return forgotten_ || getpid() != pid_; }

bool Publication::write(const Snapshot& snapshot) noexcept {
  if (in_child()) return false;
  const std::lock_guard guard(mutex_);
  if (withdrawn_) return false;
  try {
    try {
      if (drafts_ == 0) sweep_published(folder_);
      replace(to_json(snapshot));
      return true;
    } catch (const std::system_error& error) {
      // Only a user who chose a folder has asked for publishing, and so deserves a warning.
      const LogLevel level = folder_ == kDefaultPublishFolder ? LogLevel::info : LogLevel::warn;
      if (!std::exchange(complained_, true)) {
        log::write(level, "cannot publish statistics in " + printable(folder_) + ": " +
                              error.code().message());
      }
    }
  } catch (...) {
    log::write_current_exception(LogLevel::debug);
  }
  return false;
}

void Publication::replace(std::string_view text) {
  if (text.size() > kLargestPublishedFile) refuse(EFBIG);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::string draft = draft_path(path_, ++drafts_);
    Lock& lock = locks_[1 - published_];
    lock.descriptor = create(draft);
    if (lock.descriptor < 0 && errno == EEXIST) continue;
    if (lock.descriptor < 0) refuse(errno);

    const auto discard = [&] {
      unlink(draft.c_str());
      lock.release();
    };
    try {
      if (try_to_replace(draft, lock, text)) {
        locks_[published_].release();
        published_ = 1 - published_;
        return;
      }
    } catch (...) {
      discard();
      throw;
    }
    discard();
  }
  refuse(EAGAIN);
}

// Returns false if a sweep took the draft before it was locked, or if a mapping cannot hold the
// lock.
bool Publication::try_to_replace(const std::string& draft, Lock& lock, std::string_view text) {
  lock.file = file_behind(lock.descriptor);
  if (!lock.file) refuse(errno);
  if (flock(lock.descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return false;
    refuse(errno);
  }
  if (fchmod(lock.descriptor, mode_) != 0) refuse(errno);
  // Writing through a mapping would raise SIGBUS if the folder were full or the file truncated.
  if (const int error = write_all(lock.descriptor, text)) refuse(error);

  lock.mapping = map_for_this_process_alone(lock.descriptor);
  if (!needs_descriptor_) {
    lock.close_descriptor();
    needs_descriptor_ = is_abandoned(draft);
    if (needs_descriptor_) return false;
  }
  if (rename(draft.c_str(), path_.c_str()) == 0) return true;
  if (errno == ENOENT) return false;
  refuse(errno);
}

void Publication::withdraw() noexcept {
  if (in_child()) return;
  const std::lock_guard guard(mutex_);
  if (std::exchange(withdrawn_, true) || drafts_ == 0) return;
  unlink(path_.c_str());
  locks_[published_].release();
}

void Publication::forget_in_child() noexcept {
  forgotten_ = true;
  for (Lock& lock : locks_) lock.close_descriptor();
}

}  // namespace warmpool
