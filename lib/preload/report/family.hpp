// The processes that one command starts. Only the first says that nothing was intercepted, and
// only if none of them has anything else to say: it is often a shell or a launcher.
#pragma once

namespace warmpool::preload::family {

// Changes the environment.
void found_unless_member();

// This process has written a message, or will write a report.
void note_output() noexcept;

bool is_silent_founder();

}  // namespace warmpool::preload::family
