#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "record/journal.hpp"

namespace warmpool {

// The addresses at which an arena has memory. Each change goes to its journal.
class Ranges {
 public:
  explicit Ranges(const Journal& journal);
  ~Ranges();

  // Ranges that touch stay apart.
  void add(Extent range);
  // `where` may be part of a range, or cover several.
  void remove(Extent where);
  void clear() { remove({Address::null, ~Bytes{0}}); }

  // In order of address. They are read a few at a time, so that growth need not wait for them all.
  [[nodiscard]] std::vector<Extent> list() const;

 private:
  struct Set;

  const Journal& journal_;
  mutable std::mutex mutex_;  // Only the recorder's locks are taken under it.
  std::unique_ptr<Set> set_;
};

}  // namespace warmpool
