// Finds out what this machine supports, and whether the pool works on it.
#pragma once

#include <string>
#include <vector>

#include "replay/gpu.hpp"
#include "warmpool/settings.hpp"

namespace warmpool::command {

struct Check {
  enum class Result { passed, failed, skipped };

  std::string name;
  Result result = Result::passed;
  std::string detail;  // Why it failed or was skipped.
};

struct DoctorReport {
  bool simulated = false;
  int driver_version = 0;
  std::vector<DeviceFacts> devices;
  int tested_device = 0;
  Backing backing = Backing::mapped;
  std::string backing_reason;
  Settings settings;
  std::vector<Check> checks;

  [[nodiscard]] bool ok() const;
};

DoctorReport examine(const Gpu& gpu, const Settings& settings);

}  // namespace warmpool::command
