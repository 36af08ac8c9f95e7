// From arenas' censuses to a snapshot's tables.
#pragma once

#include "inspect/snapshot/snapshot.hpp"
#include "pool/census.hpp"

namespace warmpool::inspect {

// The labels that a snapshot uses, numbered as it lists them.
class LabelList {
 public:
  std::uint32_t index_of(LabelId label);
  [[nodiscard]] std::vector<Label> describe() const;

 private:
  std::vector<LabelId> labels_ = {LabelId::none};
  std::map<LabelId, std::uint32_t> indexes_ = {{LabelId::none, 0}};
};

class Tables {
 public:
  void add(const Census& census, const FreeMemory& free);
  void add_reserved(const std::vector<Extent>& ranges);

  // Keeps the `most` stacks that hold the most bytes. The blocks of the others count under their
  // tag alone.
  void keep_largest_stacks(std::size_t most);

  void write(PoolSnapshot& pool, LabelList& labels);

 private:
  void write_streams(PoolSnapshot& pool);

  Census live_;
  FreeMemory free_;
  std::vector<Extent> reserved_;
};

}  // namespace warmpool::inspect
