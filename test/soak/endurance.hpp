// The workload on one pool for a set time, with the process's memory watched.
#pragma once

#include <chrono>
#include <cstdint>

#include "soak/options.hpp"
#include "soak/rig.hpp"
#include "soak/workload.hpp"

namespace warmpool::soak {

class Endurance {
 public:
  static constexpr const char* kOptions =
      "[--seconds N] [--threads N] [--steps EACH] [--seed N] [--plain] [--in-turn]";

  explicit Endurance(Options& options);

  // Prints its figures, and throws for the first fault.
  void run(Rig& rig) const;

 private:
  void run(Rig& rig, Allocator& allocator) const;

  std::chrono::seconds duration_;
  std::uint64_t seed_;
  bool plain_;
  Mix mix_;
};

}  // namespace warmpool::soak
