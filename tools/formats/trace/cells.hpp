// The values in a text trace's cells. Faults are thrown without a line, which the caller adds.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "record/trace/recording.hpp"

namespace warmpool {

// Turns "12.0" into "12", as data frames write a column of whole numbers that has a gap. "12.000"
// stays, since it may mean twelve thousand.
std::string_view without_zero_fraction(std::string_view text);

// Reads the name of a stream, a thread or a block. If it is empty, the fault calls it `what`.
std::string_view parse_name(std::string_view text, const char* what);

// Reads a word for an allocation, a free or a failure. The fault calls the column `what`.
RecordedEvent::Op parse_op(std::string_view text, const char* what);

// Whether the text is a word for the null pointer, such as "(nil)".
bool is_null(std::string_view text);

// Reads decimal digits, or hexadecimal ones after "0x".
std::optional<std::uint64_t> parse_number(std::string_view text);

// Reads a block's size. With `any`, the only limit is what 64 bits hold.
std::uint64_t parse_size(std::string_view text, bool any = false);

// Reads "14:21:19.998533", or plain seconds, and returns nanoseconds.
std::uint64_t parse_time(std::string_view text);

// Reads a number of microseconds, whose nanoseconds fit 64 bits.
double parse_microseconds(std::string_view text);

}  // namespace warmpool
