// A process's figures in shared memory, for `warmpool stats`. published_folder.hpp has the
// protocol.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "inspect/snapshot/snapshot.hpp"

namespace warmpool {

inline constexpr const char* kDefaultPublishFolder = "/dev/shm";
inline constexpr unsigned kDefaultPublishMode = 0600;

// One process's published file. Any thread may use it. It makes no CUDA call and starts no thread.
class Publication {
 public:
  // Touches no file yet. An empty folder means the default.
  explicit Publication(const std::string& folder = {}, unsigned mode = kDefaultPublishMode);
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;
  ~Publication() { withdraw(); }

  // Replaces the published figures; the first call also sweeps the folder. After a failure, which
  // is logged once, the earlier figures stay and the next call tries again.
  bool write(const Snapshot& snapshot) noexcept;

  // For exit: removes the file, and later writes do nothing. Does nothing in a forked child.
  void withdraw() noexcept;

  // A forked child calls this, since it must not keep its parent's file alive. It is
  // async-signal-safe.
  void forget_in_child() noexcept;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  // Keeps one file locked. A mapping does it best: a forked child does not get it, and a program
  // that closes all descriptors leaves it alone. On overlayfs only a descriptor does.
  struct Lock {
    void* mapping = nullptr;
    std::atomic<int> descriptor = -1;  // Atomic for `forget_in_child`; it guards no data.
    std::optional<FileId> file;

    void close_descriptor() noexcept;
    void release() noexcept;
  };

  [[nodiscard]] bool in_child() const noexcept;
  void replace(std::string_view text);
  bool try_to_replace(const std::string& draft, Lock& lock, std::string_view text);

  std::string folder_;
  std::string path_;
  unsigned mode_;
  pid_t pid_;
  std::atomic<bool> forgotten_ = false;  // It guards no data.

  std::mutex mutex_;  // Guards the rest. No other lock is taken under it but the log's.
  Lock locks_[2];     // The published file's, and the draft's.
  unsigned published_ = 0;
  unsigned drafts_ = 0;
  bool needs_descriptor_ = false;
  bool complained_ = false;
  bool withdrawn_ = false;
};

}  // namespace warmpool
