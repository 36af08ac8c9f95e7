// The values in a text trace's cells. Faults are thrown without a line, which the caller adds.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace warmpool {

// Turns "12.0" into "12", as data frames write a column of whole numbers that has a gap. "12.000"
// stays, since it may mean twelve thousand.
std::string_view without_zero_fraction(std::string_view text);

// A stream, a thread or an id, which `what` names for the fault if it is empty.
std::string_view parse_name(std::string_view text, const char* what);

// Decimal digits, or hexadecimal ones after "0x".
std::optional<std::uint64_t> parse_number(std::string_view text);

// A block's size; with `any`, up to what 64 bits hold.
std::uint64_t parse_size(std::string_view text, bool any = false);

// "14:21:19.998533", or plain seconds, in nanoseconds.
std::uint64_t parse_time(std::string_view text);

}  // namespace warmpool
