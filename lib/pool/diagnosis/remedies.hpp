// What to do about each cause.
#pragma once

#include <string>
#include <vector>

#include "pool/diagnosis/cause.hpp"

namespace warmpool::diagnosis {

struct Remedy {
  std::string text{};
  std::string line{};  // A variable to set or a line of code, in the job's language. May be empty.
};

// The next step comes first.
std::vector<Remedy> remedies_for(const Situation& situation, Cause cause);

// The remedy's text, and then its line.
std::string to_line(const Remedy& remedy);

// Sets the limit in the way that the job has set it, since a call overrides the variable. It is
// empty if that way is not known.
std::string line_for_limit(const Situation& situation, std::uint64_t bytes);

}  // namespace warmpool::diagnosis
