// The folder where processes publish, and the rules that its writers and readers keep.
//
// - A process's file is warmpool-PID-RANDOM.stats, and holds a snapshot. It is never changed: the
//   writer fills a draft and renames it. So a reader needs no lock to see whole figures.
// - The writer holds an exclusive flock on the draft from before it has any contents, and on the
//   old file until after the rename. So a file that is unlocked and then still has its name is
//   dead, and since nobody else will ever use that name, anyone may remove it.
// - A sweep can take a draft in the instant before it is locked. The writer then makes another.
// - A reader that wants the driver's figures watches the file: it holds a read lock on the byte of
//   the folder that the name's random part gives. That needs no right to write, and ends with it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool {

inline constexpr std::size_t kLargestPublishedFile = std::size_t{16} << 20;

struct PublishedFile {
  std::string path;
  std::int64_t pid = 0;  // From the name, as the process's own container counts.
  bool forbidden = false;
  std::string problem;  // Why it cannot be read; if empty, `snapshot` holds its figures.
  Snapshot snapshot;
};

// The files of running processes, and those that cannot be opened to tell, in order of PID. Sweeps
// the others, where it may. Throws std::system_error if the folder cannot be listed.
std::vector<PublishedFile> read_published(const std::string& folder);

// Removes what ended processes have left, where it may.
void sweep_published(const std::string& folder);

// Whether the file is there, and no process holds it.
bool is_abandoned(const std::string& path);

// Watches published files of one folder for as long as it lives. A failure leaves them unwatched.
class Watch {
 public:
  explicit Watch(const std::vector<std::string>& paths);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  int folder_ = -1;
};

bool is_watched(const std::string& path);

// The random part of a published file's name; empty for another file.
std::string publisher_of(std::string_view path);

std::string new_published_path(const std::string& folder);
std::string draft_path(const std::string& published_path, unsigned serial);

}  // namespace warmpool
