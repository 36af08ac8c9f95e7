#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/guarded.hpp"
#include "pool/census.hpp"
#include "pool/diagnosis/situation.hpp"

namespace warmpool {

// Follows an arena's largest tags and call sites over time, to find those that keep growing. It
// sees only the censuses that the publishing thread takes, so it costs the program's calls
// nothing.
// Call it with no lock held, since it may read symbols.
class HolderWatch {
 public:
  // Unless `may_read_symbols`, the blocks of a stack that it has not met count only for their tag.
  void note(const Census& census, std::uint64_t nanoseconds, bool may_read_symbols = true);

  // A holder cannot grow in a full pool. So after this call, those that grow now count as growing
  // for as long as they keep their memory.
  void note_failure();

  // Both put the largest holder first.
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

  // One line of source may be in many stacks. The first of their labels stands for them all.
  struct Sites {
    std::map<LabelId, LabelId> by_label;
    std::map<std::pair<LabelId, std::string>, LabelId> by_tag_and_line;
  };

  std::map<LabelId, Census::Count> count_holders(const Census& census, bool may_read_symbols);

  Guarded<Sites> sites_;                           // A leaf.
  Guarded<std::map<LabelId, Followed>> followed_;  // A leaf.
};

}  // namespace warmpool
