// Where the preload's reports go. Unlike the log, it works after the program has closed stderr.
#pragma once

#include <string>
#include <string_view>

namespace warmpool::preload::output {

// Settles on that file, or if there is none or it cannot be opened, on what stderr is now.
void choose(const std::string& log_file);

// For a forked child, which may become a daemon and must then not keep a pipe open.
void release_stderr() noexcept;

// In one piece, so that several processes' reports do not interleave.
void write(std::string_view text) noexcept;

}  // namespace warmpool::preload::output
