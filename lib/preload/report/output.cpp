#include "preload/report/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <tuple>
#include <utility>

#include "base/appended_file.hpp"
#include "base/descriptors.hpp"
#include "base/files.hpp"

namespace warmpool::preload::output {
namespace {

struct Destination {
  std::string log_file;
  std::optional<FileId> log_id;  // For a name such as /dev/fd/3.
  std::optional<FileId> stderr_id;
  int stderr_copy = -1;
};

// Set once, before any other thread can come here, and never destroyed.
constinit Destination* chosen = nullptr;

bool is_stderr(int descriptor) { return still_holds(descriptor, chosen->stderr_id); }

bool append_to_log(std::string_view text) {
  if (chosen->log_file.empty()) return false;
  const std::optional<int> named = descriptor_named(chosen->log_file);
  if (named && !still_holds(*named, chosen->log_id)) return false;
  return append_by_name(chosen->log_file, text);
}

void write_to(int descriptor, std::string_view text) { std::ignore = write_all(descriptor, text); }

}  // namespace

void choose(const std::string& log_file) {
  std::error_code ignored;
  // Absolute, since the program may change its folder.
  chosen = new Destination{std::filesystem::absolute(log_file, ignored),
                           file_behind(descriptor_named(log_file).value_or(-1)),
                           file_behind(STDERR_FILENO),
                           copy_out_of_the_way(STDERR_FILENO, F_DUPFD_CLOEXEC)};
}

void release_stderr() noexcept {
  if (chosen != nullptr && is_stderr(chosen->stderr_copy)) {
    close(std::exchange(chosen->stderr_copy, -1));
  }
}

void write(std::string_view text) noexcept {
  if (chosen == nullptr) return write_to(STDERR_FILENO, text);
  if (append_to_log(text)) return;
  for (const int descriptor : {chosen->stderr_copy, STDERR_FILENO}) {
    if (is_stderr(descriptor)) return write_to(descriptor, text);
  }
}

}  // namespace warmpool::preload::output
