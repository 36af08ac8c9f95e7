#pragma once

#include <algorithm>
#include <unordered_map>

#include "report/names.hpp"

namespace warmpool::report {

inline Bytes most_of(const Held& held) { return std::ranges::max(held.bytes); }

// Sums blocks by holder and by stack.
class HolderSums {
 public:
  explicit HolderSums(Names& names) : names_(names) {}

  void add(const Origin& block, const Held& held) {
    add(names_.holders().key_of(block), block.label, held);
  }
  // Adds blocks whose sizes are known only in sum.
  void add_all(std::uint32_t label, const Held& held) {
    add(names_.holders().key_of(label), label, held);
  }
  // Names the holders in the order of the result.
  Holdings finish();

 private:
  void add(HolderKey key, std::uint32_t label, const Held& more);

  Names& names_;
  Held all_;
  std::unordered_map<HolderKey, Held> by_holder_;
  std::unordered_map<std::uint32_t, Held> by_stack_;
};

}  // namespace warmpool::report
