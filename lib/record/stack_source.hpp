// Call stacks that a language's binding describes, in place of the machine's.
#pragma once

#include <cstddef>
#include <optional>

#include "heap/stamp.hpp"

namespace warmpool::labels {

// Given room, it writes the calling thread's frames, innermost first, with a newline after each,
// and returns their size. Given no room, it returns a number that always stands for those same
// lines, or zero to ask for the machine's stack. It is called with no lock held.
using StackSource = std::size_t (*)(char* lines, std::size_t room) noexcept;

void set_stack_source(StackSource source) noexcept;

// `tag` with the source's stack; `tag` alone once there are too many stacks. Returns nothing if the
// source has no stack.
std::optional<LabelId> of_sourced_stack(LabelId tag) noexcept;

}  // namespace warmpool::labels
