// Call stacks that a language's binding describes, in place of the machine's.
#pragma once

#include <cstddef>

#include "heap/stamp.hpp"

namespace warmpool::labels {

// Writes the calling thread's frames, innermost first, with a newline after each, and gives their
// size. Zero asks for the machine's stack. It is called with no lock held.
using StackSource = std::size_t (*)(char* lines, std::size_t room) noexcept;

void set_stack_source(StackSource source) noexcept;

// `tag` with the source's stack; `tag` alone if there is none.
LabelId of_sourced_stack(LabelId tag) noexcept;

}  // namespace warmpool::labels
