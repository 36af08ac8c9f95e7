// Finds the name that a mistyped word was meant to be.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warmpool::settings {

// The name that is a slip or two away from `typed`, or else one that begins with it. Letter case
// does not count.
std::optional<std::string> nearest_name(std::string_view typed,
                                        const std::vector<std::string>& names);

}  // namespace warmpool::settings
