// The values in a text trace's cells. Faults are thrown without a line, which the caller adds.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace warmpool {

// Turns "12.0" into "12", as data frames write a column of whole numbers that has a gap. "12.000"
// stays, since it may mean twelve thousand.
std::string_view without_zero_fraction(std::string_view text);

// Reads the name of a stream, a thread or a block. If it is empty, the fault calls it `what`.
std::string_view parse_name(std::string_view text, const char* what);

// Reads decimal digits, or hexadecimal ones after "0x".
std::optional<std::uint64_t> parse_number(std::string_view text);

// Reads a block's size. With `any`, the only limit is what 64 bits hold.
std::uint64_t parse_size(std::string_view text, bool any = false);

// Reads "14:21:19.998533", or plain seconds, and returns nanoseconds.
std::uint64_t parse_time(std::string_view text);

}  // namespace warmpool
