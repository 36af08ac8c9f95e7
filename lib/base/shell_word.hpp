#pragma once

#include <string>

namespace warmpool {

// A path as one printable word, for a command that the user is told to type.
std::string shell_word(const std::string& text);

}  // namespace warmpool
