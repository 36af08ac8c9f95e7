// The latest use of each byte of one physical allocation. Every use counts as a write, so the
// uses of a byte must form a chain, and its last link is all there is to remember.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "sim/machine/clock.hpp"

namespace warmpool::sim {

struct Use {
  Tick tick;
  std::uint64_t stream_id = 0;
};

class LastUses {
 public:
  // Makes `use` the latest of [begin, end). Returns an earlier one that `before` does not cover.
  std::optional<Use> replace(std::size_t begin, std::size_t end, const Use& use,
                             const Clock& before);

  // A use of [begin, end) that the host does not know to be finished.
  [[nodiscard]] std::optional<Use> unfinished(std::size_t begin, std::size_t end) const;

 private:
  struct Run {
    std::size_t end = 0;
    Use use;
  };

  void split_at(std::size_t offset);

  std::map<std::size_t, Run> runs_;
};

}  // namespace warmpool::sim
