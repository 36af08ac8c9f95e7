// A file that lines are added to, in a program that may close any descriptor and reuse its number.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace warmpool {

// Opens the file, appends `text` and closes it. False on failure, as for a pipe without a reader.
[[nodiscard]] bool append_by_name(const std::string& path, std::string_view text) noexcept;

class AppendedFile {
 public:
  // Makes the file and its folder, or waits for a pipe's reader. Throws std::system_error.
  explicit AppendedFile(const std::string& path);
  AppendedFile(const AppendedFile&) = delete;
  AppendedFile& operator=(const AppendedFile&) = delete;
  ~AppendedFile();

  [[nodiscard]] bool append(std::string_view text) const noexcept;

 private:
  std::string name_;  // Has its links resolved, so that /dev/fd/3 keeps meaning the same file.
  // Kept open only for a file without a name, and for a pipe, whose reader would leave at a close.
  int kept_ = -1;
  std::optional<FileId> id_;
};

}  // namespace warmpool
