// Finds files and lines in the debug information of the program that a trace or snapshot came from.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool {

// It runs binutils' addr2line once for each module that has new frames, and keeps the answers.
class SourceLines {
 public:
  // Turns each frame of machine code into "function (file:line)", with one more frame for each call
  // that was inlined there. A frame stays as it is if its module is gone or has been rebuilt.
  void add_to(std::vector<Label>& labels);
  // For all its labels, those of its growing holders and its failures too.
  void add_to(Snapshot& snapshot);

 private:
  void add_to_each(const std::vector<Label*>& labels);

  std::map<std::string, std::vector<std::string>, std::less<>> known_;  // Empty if not found.
};

}  // namespace warmpool
