#pragma once

#include "warmpool/settings.hpp"

namespace warmpool::settings {

// Throws Error for a field that holds what its flag or variable would refuse.
void validate(const Settings& settings);

// What help calls the setting's value, such as "SIZE". It is empty for a switch, and in brackets if
// the flag may stand alone and then means "on".
std::string_view kind_of_value(std::string_view name);

// Applies the settings that hold for the whole process's log.
void apply_to_log(const Settings& settings);

// Throws Error for a bad value.
Settings changed_by_environment(Settings defaults);

// With `observe` on, throws Error if a variable asks for something that only a pool would do.
void refuse_what_observe_ignores(const Settings& settings);

}  // namespace warmpool::settings
