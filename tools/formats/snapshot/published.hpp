// Reads the figures that running processes publish. inspect/snapshot/published_folder.hpp has the
// rules that readers and writers keep.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "inspect/snapshot/published_folder.hpp"
#include "inspect/snapshot/snapshot.hpp"

namespace warmpool {

struct PublishedFile {
  std::string path;
  std::int64_t pid = 0;  // From the file's name, so it is the PID inside the process's container.
  bool forbidden = false;
  std::string problem;  // Why the file cannot be read. If this is empty, `snapshot` is filled in.
  Snapshot snapshot;
};

// Returns the files of running processes, and the files that cannot be opened, in order of PID.
// Removes the files of ended processes where it has the right to. Throws std::system_error if the
// folder cannot be listed.
std::vector<PublishedFile> read_published(const std::string& folder);

// While a Watch lives, the processes that publish these files add the driver's figures to them.
// The files must be in one folder. A failure leaves them unwatched.
class Watch {
 public:
  explicit Watch(const std::vector<std::string>& paths);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

 private:
  int folder_ = -1;
};

}  // namespace warmpool
