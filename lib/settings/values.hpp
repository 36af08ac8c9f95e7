// Settings' values as text. A parser throws std::invalid_argument, saying what it expected.
#pragma once

#include <chrono>
#include <initializer_list>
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

// "500ms", "1.5s", "2min", "1h"
std::chrono::milliseconds parse_duration(std::string_view text);
std::string print_duration(std::chrono::milliseconds duration);

// "on", "1", "true", "yes" and their opposites.
bool parse_switch(std::string_view text);
std::string print_switch(bool on);

}  // namespace warmpool::settings
