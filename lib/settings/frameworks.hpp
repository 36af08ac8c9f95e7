// The setting `python`. Only the Python package acts on it, so it is no field of Settings.
#pragma once

#include <string>
#include <string_view>

namespace warmpool::settings {

inline constexpr const char* kPythonVariable = "WARMPOOL_PYTHON";

// Returns "on", "off", or a list such as "torch,cupy". Throws std::invalid_argument.
std::string parse_frameworks(std::string_view text);

}  // namespace warmpool::settings
