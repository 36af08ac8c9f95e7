// Puts a user's text into messages without letting it drive the terminal.
#pragma once

#include <string>
#include <string_view>

namespace warmpool {

// Writes control characters, and bytes that are not UTF-8, as \xNN.
std::string printable(std::string_view text);

// `printable`, in quotes, and cut short if it is long.
std::string excerpt(std::string_view text);

}  // namespace warmpool
