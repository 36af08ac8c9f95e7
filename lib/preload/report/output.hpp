// Where the preload's reports go. Unlike the log, it works after the program has closed stderr.
#pragma once

#include <string>
#include <string_view>

namespace warmpool::preload::output {

// Sends later output to `log_file`. If that is empty or cannot be opened, output goes to the file
// that stderr is now.
void choose(const std::string& log_file);

// Closes the copy of stderr in a forked child, which may become a daemon and must then not keep a
// pipe open.
void release_stderr() noexcept;

// Writes the text in one piece, so that several processes' reports do not interleave.
void write(std::string_view text) noexcept;

}  // namespace warmpool::preload::output
