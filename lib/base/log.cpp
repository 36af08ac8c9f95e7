#include "base/log.hpp"

#include <spdlog/pattern_formatter.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <system_error>
#include <tuple>

#include "base/appended_file.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "base/printable.hpp"
#include "base/process/phase.hpp"

namespace warmpool::log {
namespace {

constexpr std::string_view kPrefix = "warmpool: ";
constexpr const char* kInFile = "%Y-%m-%d %T.%e warmpool[%P] %l: %v";
constexpr const char* kOnStderr = "warmpool %l: %v";

constinit std::atomic<LogLevel> threshold = LogLevel::warn;  // Relaxed: it guards no data.

// Never destroyed, since exit handlers log.
struct Output {
  std::mutex mutex;
  std::string as_given;
  std::unique_ptr<AppendedFile> file;
};

Output& output() {
  static auto* const instance = new Output;
  return *instance;
}

spdlog::level::level_enum to_spdlog(LogLevel level) {
  switch (level) {
    case LogLevel::error:
      return spdlog::level::err;
    case LogLevel::warn:
      return spdlog::level::warn;
    case LogLevel::info:
      return spdlog::level::info;
    default:
      return spdlog::level::debug;
  }
}

// Uses only spdlog's formatter: its registry of loggers belongs to the program, and its sinks keep
// files open.
std::string line_of(const char* pattern, LogLevel level, std::string_view message) {
  spdlog::memory_buf_t line;
  spdlog::pattern_formatter(pattern).format(
      {{}, to_spdlog(level), spdlog::string_view_t(message.data(), message.size())}, line);
  return {line.data(), line.size()};
}

}  // namespace

void set_level(LogLevel level) noexcept { threshold.store(level, std::memory_order_relaxed); }

void set_file(const std::string& path) {
  if (process::forked()) return;
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  if (path == out.as_given) return;
  try {
    out.file = path.empty() ? nullptr : std::make_unique<AppendedFile>(path);
  } catch (const std::system_error& error) {
    fail(Code::invalid_value, "cannot use the log-file " + printable(path) + ": " + error.what());
  }
  out.as_given = path;
}

bool wants(LogLevel level) noexcept { return level <= threshold.load(std::memory_order_relaxed); }

void write(LogLevel level, std::string_view message) noexcept {
  if (!wants(level) || process::forked()) return;
  if (message.starts_with(kPrefix)) message.remove_prefix(kPrefix.size());
  try {
    Output& out = output();
    const std::lock_guard lock(out.mutex);
    if (out.file && out.file->append(line_of(kInFile, level, message))) return;
    std::ignore = write_all(STDERR_FILENO, line_of(kOnStderr, level, message));
  } catch (...) {  // NOLINT(bugprone-empty-catch): a lost line must not become a crash.
  }
}

void write_report(std::string_view text) {
  if (process::forked()) return;
  Output& out = output();
  const std::lock_guard lock(out.mutex);
  if (!out.file || !out.file->append(text)) std::ignore = write_all(STDERR_FILENO, text);
}

void write_current_exception(LogLevel level) noexcept {
  try {
    throw;
  } catch (const std::exception& error) {
    write(level, error.what());
  } catch (...) {
    write(level, "an unknown exception was ignored");
  }
}

}  // namespace warmpool::log
