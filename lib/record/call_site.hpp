// Reads the frames of a label's stack, and finds the one that the user wrote.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "record/label.hpp"

namespace warmpool {

// A frame is "function (place)" or a place alone. A place is "file:line" or, in machine code,
// "module+0x1a2b". If the module has debug information, it is "/path/module+0x1a2b, build ID".
struct FrameParts {
  std::string_view function;
  std::string_view path;  // The source file or the module.
  std::string_view line;
  std::string_view offset;
  std::string_view build;
};

// The result points into `frame`. Text in no known form is all taken as the function.
FrameParts parts_of_frame(std::string_view frame);

// Leaves out a function's return type, template arguments and parameters.
std::string short_function(std::string_view function);

// Returns "Cache::grow (cache.cpp:42)", or "Cache::grow (app+0x1a2b)" if the line is not known.
std::string short_frame(std::string_view frame);

// Whose code a frame is in, from the most telling to the least.
enum class Author : std::uint8_t {
  user,
  helper,     // An installed package, or a function of the user's that only allocates.
  framework,  // PyTorch, Thrust, CUDA, the language's own library and the like.
};

Author author_of(std::string_view frame);

// Returns the index of the innermost frame with the most telling author. If the stack has Python
// frames, it is one of them. The stack must not be empty.
std::size_t own_frame(std::span<const std::string> stack);

// Returns the short form of the user's own frame, or nothing for an empty stack.
std::string call_site(std::span<const std::string> stack);

// Whether a Python framework gave the tag, which then says nothing about the program.
bool is_frameworks_tag(std::string_view tag);

// Returns the user's tag, or else the call site, or else the framework's tag, or else nothing.
// None of the texts here is printable yet.
std::string holder_name(const Label& label);

}  // namespace warmpool
