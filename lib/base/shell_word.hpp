#pragma once

#include <string>

namespace warmpool {

// Quotes a path as one printable word of the shell, for a command that the user is told to type.
std::string shell_word(const std::string& text);

// As `shell_word`, for any argument. One that begins with a dash stays an option.
std::string shell_argument(const std::string& text);

}  // namespace warmpool
