// The file that a recording goes to. Failures throw std::runtime_error, giving the cause.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace warmpool::recorder {

class File {
 public:
  // Overwrites nothing. If another process is writing "a.trace", this one takes "a.1.trace"; a file
  // that nobody is writing is moved to such a name.
  explicit File(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(); }

  [[nodiscard]] const std::string& path() const { return path_; }

  // Raises no signal, even at a closed pipe or at the limit on a file's size.
  void append(std::string_view bytes);
  // Safe in a forked child.
  void close() noexcept;

 private:
  bool try_to_take();
  void adopt(int descriptor);

  std::string path_;
  int descriptor_ = -1;
  int error_ = 0;  // Nothing may follow half a block, even if the disk has room again.
  std::optional<FileId> id_;
};

}  // namespace warmpool::recorder
