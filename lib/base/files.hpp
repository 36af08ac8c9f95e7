// Small files, read and written whole. A failure throws std::invalid_argument, giving the cause.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/units.hpp"

namespace warmpool {

// Raises no signal, even at a closed pipe or at the limit on a file's size. Returns errno, or 0.
[[nodiscard]] int write_all(int descriptor, std::string_view bytes) noexcept;

// The descriptor that a path such as "/dev/stdout" or "/dev/fd/3" names. The file behind such a
// path must not be replaced.
std::optional<int> descriptor_named(std::string_view path) noexcept;

using FileId = std::pair<dev_t, ino_t>;

// Returns nothing for a closed descriptor.
std::optional<FileId> file_behind(int descriptor) noexcept;

// A program may close any descriptor, and open a file of its own under that number.
[[nodiscard]] inline bool still_holds(int descriptor, const std::optional<FileId>& file) noexcept {
  return file && file_behind(descriptor) == file;
}

std::string read_file(const std::string& path, Bytes most);

// Readers see the old contents or the new, never a part. A link is followed.
void replace_file(const std::string& path, std::string_view contents);

// As above, for contents that `produce` writes piece by piece.
using Write = std::function<void(std::string_view)>;
void replace_file(const std::string& path, const std::function<void(const Write&)>& produce);

}  // namespace warmpool
