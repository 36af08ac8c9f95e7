#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/guarded.hpp"
#include "pool/census.hpp"
#include "pool/diagnosis/situation.hpp"

namespace warmpool {

// Follows an arena's largest tags and call sites over time, to find those that keep growing. It
// sees only the censuses that the publishing thread takes anyway, so it costs the program's calls
// nothing.
class HolderWatch {
 public:
  void note(const Census& census, std::uint64_t nanoseconds);

  // A holder cannot grow in a full pool. So after this call, those that grow now count as growing
  // for as long as they keep their memory.
  void note_failure();

  // Both put the largest holder first. Call them with no lock held: they may read symbols.
  std::vector<diagnosis::Holder> largest(const Census& census);
  std::vector<diagnosis::Holder> growing();

 private:
  struct Followed {
    [[nodiscard]] std::optional<diagnosis::Growth> growth() const;

    diagnosis::History history;
    Census::Count live;
    std::optional<diagnosis::Growth> growth_at_failure;
    Bytes bytes_at_failure = 0;
  };

  Guarded<std::map<LabelId, Followed>> followed_;  // A leaf.
};

}  // namespace warmpool
