// Settings' values as text. A parser throws std::invalid_argument, saying what it expected.
#pragma once

#include <chrono>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"
#include "warmpool/settings.hpp"

namespace warmpool::settings {

// Without the spaces, and the quotes, that environment files leave around a value.
std::string_view bare(std::string_view text);
std::string lowered(std::string_view text);
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words);

// "4096", "512k", "1.5 GiB", "8GB". K, M, G and T alone are powers of 1024, as are KiB and so on;
// kB, MB, GB and TB are powers of 1000.
Bytes parse_bytes(std::string_view text);
std::string print_bytes(Bytes bytes);

// Bytes, or a share such as "25%".
Amount parse_amount(std::string_view text);
std::string print_amount(const Amount& amount);

// For settings that are useless when small. A number other than 0 that has no unit is refused, with
// what it probably means, if it is below 1 MiB or `least`. `print_large_amount` gives it a unit.
Amount parse_large_amount(std::string_view text);
Bytes parse_large_bytes(std::string_view text, Bytes least = kMiB);
std::string print_large_amount(const Amount& amount);

// The size that `text` is, if it is a number with a unit.
std::optional<Bytes> size_with_unit(std::string_view text);

// "500ms", "1.5s", "2min", "1h"
std::chrono::milliseconds parse_duration(std::string_view text);
std::string print_duration(std::chrono::milliseconds duration);

// "on", "1", "true", "yes" and their opposites.
bool parse_switch(std::string_view text);
std::string print_switch(bool on);

}  // namespace warmpool::settings
