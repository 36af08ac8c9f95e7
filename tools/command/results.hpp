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

// The words that both forms use.
std::string name_of(Backing backing);
std::string name_of(Check::Result result);
std::string cuda_version(int driver_version);

}  // namespace warmpool::command
