// What `replay` and `doctor` found, as text for people and as JSON, whose keys the docs promise.
#pragma once

#include <string>

#include "command/doctor.hpp"
#include "replay/replay.hpp"

namespace warmpool::command {

std::string as_text(const ReplayReport& report);
std::string as_text(const DoctorReport& report);
std::string as_json(const ReplayReport& report);
std::string as_json(const DoctorReport& report);

// The text and the JSON use the same words.
std::string word_for(Backing backing);
std::string word_for(Check::Result result);

}  // namespace warmpool::command
