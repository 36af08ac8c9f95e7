#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "record/journal.hpp"

namespace warmpool {

// The addresses at which an arena has memory. Each change goes to its journal.
class Ranges {
 public:
  explicit Ranges(const Journal& journal) : journal_(journal) {}

  void add(Extent range);
  // It may be part of a range, or cover several.
  void remove(Extent where);
  void clear() { remove({Address::null, ~Bytes{0}}); }

  // In order of address. They are read a few at a time, so that growth need not wait for them all.
  [[nodiscard]] std::vector<Extent> list() const;

 private:
  const Journal& journal_;
  mutable std::mutex mutex_;  // Only the recorder's locks are taken under it.
  std::map<Address, Bytes> ranges_;
};

}  // namespace warmpool
