#pragma once

#include <string>
#include <vector>

namespace warmpool {

// Who allocated a block. Both parts are the user's text. In a list of labels the first is empty.
struct Label {
  std::string tag;
  std::vector<std::string> stack;  // Innermost call first; empty unless the block was sampled.

  friend bool operator==(const Label&, const Label&) = default;
};

}  // namespace warmpool
