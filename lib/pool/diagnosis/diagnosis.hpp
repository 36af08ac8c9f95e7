// Why memory ran out, or will, and what to do. The out-of-memory error, `stats`, `top`, `replay`
// and `report` all show this one answer.
#pragma once

#include <string>
#include <vector>

#include "pool/diagnosis/remedies.hpp"
#include "pool/diagnosis/words.hpp"

namespace warmpool::diagnosis {

// Every text is printable, starts in lower case and has no full stop.
struct Diagnosis {
  Cause cause = Cause::none;
  std::string headline{};            // The cause, in one line.
  std::vector<std::string> facts{};  // Where the memory is.
  std::vector<Remedy> remedies{};    // The next step comes first.
};

// With Cause::none the texts are empty.
Diagnosis diagnose(const Situation& situation);

// The headline, and under it an indented line for each fact and each remedy.
std::string to_lines(const Diagnosis& diagnosis);

}  // namespace warmpool::diagnosis
