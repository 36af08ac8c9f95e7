// Who holds a pool's memory, under the names that the error and the report use too.
#pragma once

#include <string>
#include <vector>

#include "inspect/snapshot/snapshot.hpp"

namespace warmpool::command {

// Neither text is printable yet.
struct NamedHolder {
  std::string name;  // Empty for memory that has neither a tag nor a call site.
  std::string site;  // For a tag, the call site that has most of its memory, if one does.
  Holding live;
  double bytes_per_second = 0;  // Zero unless it keeps growing.
};

// The holders add up to the live bytes. Those that grow come first, and then the largest.
std::vector<NamedHolder> named_holders(const Snapshot& snapshot, const PoolSnapshot& pool);

}  // namespace warmpool::command
