// A family is the processes that one command starts, and its founder is the first of them, often a
// shell or a launcher. Only the founder's preload says that nothing was intercepted, and only if no
// member has written anything.
#pragma once

namespace warmpool::family {

// Makes this process the founder, unless it has inherited a family. Changes the environment.
void found_unless_member();

// For a linked copy of the library, which never founds a family. Reads the environment.
void join_if_inherited();

// Tells the family that this process has written a message, or will write a report.
void note_output() noexcept;

bool is_silent_founder();

}  // namespace warmpool::family
