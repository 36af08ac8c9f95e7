// How values appear in messages.
#pragma once

#include <spdlog/fmt/fmt.h>

#include <string>

#include "base/units.hpp"

namespace warmpool {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// As fmt::format, whose code is compiled only in text.cpp.
template <typename... Values>
std::string formatted(fmt::format_string<Values...> pattern, Values&&... values) {
  return format_arguments(pattern, fmt::make_format_args(values...));
}

// "512 B", "7.1 GiB"
std::string to_text(Bytes bytes);

// The same, but never less than `bytes`.
std::string to_text_rounded_up(Bytes bytes);

// "0x7f0000000000"
std::string to_text(Address address);

// "1 block", "2 blocks"
std::string count_of(std::size_t count, const char* noun);

}  // namespace warmpool
