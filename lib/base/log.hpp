// The library's log: stderr or a file, never stdout, and only warnings and errors by default.
#pragma once

#include <string>
#include <string_view>

#include "warmpool/settings.hpp"

namespace warmpool::log {

void set_level(LogLevel level) noexcept;

// Appends to `path` from now on, or to stderr if it is empty. Throws Error if it cannot be opened.
void set_file(const std::string& path);

[[nodiscard]] bool wants(LogLevel level) noexcept;

// Silent in a forked child, where the log's lock may be held for ever.
void write(LogLevel level, std::string_view message) noexcept;

// Writes whole lines as they are, whatever the level.
void write_report(std::string_view text);

// Logs the exception being handled, for callers that cannot throw.
void write_current_exception(LogLevel level) noexcept;

}  // namespace warmpool::log
