// The folder where processes publish, and the rules that its writers and readers keep.
//
// - A process's file is warmpool-PID-RANDOM.stats, and holds a snapshot. It is never changed: the
//   writer fills a draft and renames it. So a reader needs no lock to see whole figures.
// - The writer holds an exclusive flock on the draft from before it has any contents, and on the
//   old file until after the rename. So a file that is unlocked and then still has its name is
//   dead, and since nobody else will ever use that name, anyone may remove it.
// - A sweep can take a draft in the instant before it is locked. The writer then makes another.
// - A reader that wants the driver's figures watches the file: it holds a read lock on the byte of
//   the folder that the name's random part gives. That needs no right to write, and the lock
//   ends with the reader.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace warmpool {

inline constexpr std::size_t kLargestPublishedFile = std::size_t{16} << 20;

// Returns the path of each published file and draft, with the PID in its name. Throws
// std::system_error if the folder cannot be listed.
std::map<std::string, std::int64_t> list_published(const std::string& folder);
bool is_draft(std::string_view path);

// Opens a published file and finds out whether its writer still runs. It follows no link and waits
// for no pipe, since anyone may put those in the folder.
class WriterProbe {
 public:
  enum class State { running, abandoned, absent, unknown };

  explicit WriterProbe(const std::string& path);
  WriterProbe(const WriterProbe&) = delete;
  WriterProbe& operator=(const WriterProbe&) = delete;
  ~WriterProbe();

  [[nodiscard]] State state() const { return state_; }
  // The errno that made the state unknown.
  [[nodiscard]] int error() const { return error_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(status_.st_size); }

 private:
  State judge(const std::string& path);

  int descriptor_;
  struct stat status_ {};
  State state_;
  int error_;
};

// Removes the files of ended processes, where it has the right to.
void sweep_published(const std::string& folder);

// Whether the file is there, and no process holds it.
bool is_abandoned(const std::string& path);

// A reader that watches `path` holds this lock on the folder's descriptor.
struct flock watch_lock_for(const std::string& path, short type);
int open_folder_of(const std::string& path);
bool is_watched(const std::string& path);

// Returns the random part of a published file's name, or "" for another file.
std::string publisher_of(std::string_view path);

std::string new_published_path(const std::string& folder);
std::string draft_path(const std::string& published_path, unsigned serial);

}  // namespace warmpool
