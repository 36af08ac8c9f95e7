// A file that lines are added to, in a program that may close any descriptor and reuse its number.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace warmpool {

// Opens, writes and closes. False if that fails, as it does for a pipe without a reader.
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
  std::string name_;  // Without links, so that /dev/fd/3 stays the file that it was.
  // Only for what has no name, and for a pipe, whose reader would leave at a close.
  int kept_ = -1;
  std::optional<FileId> id_;
};

}  // namespace warmpool
