// Note [Folded holds]: every graph of a group may use one temporary, and a hold for each would make
// an allocation slower with every graph. So only the newest few keep holds of their own. The rest
// fold into one hold for a range of the group's roster, which errs on the safe side twice:
//
// - It holds the memory while any graph in the range lives, even one that never used the memory.
// - It has no nodes, so a capture in the range that is still under way cannot reuse the memory.
#pragma once

#include <memory>
#include <vector>

#include "order/capture.hpp"
#include "pool/graph/roster.hpp"

namespace warmpool {

// A graph's claim on memory: until the graph is gone, any launch of it may use that memory.
struct Hold {
  struct LastUse {
    // The last use in this graph is one of these nodes, or comes before them.
    Nodes after;
    // The stream of the free. It is only compared, never passed to the driver.
    CUstream stream = nullptr;
  };

  struct Range {
    std::shared_ptr<Roster> roster;
    Capture::Serial first = Capture::Serial::none;
    Capture::Serial last = Capture::Serial::none;

    [[nodiscard]] bool covers(const Capture& member) const noexcept {
      return first <= member.serial() && member.serial() <= last;
    }
  };

  std::shared_ptr<Capture> capture;  // Null in a folded hold.
  LastUse last_use;                  // For a temporary.
  Range folded;

  // A graph of this hold's that is not gone, or none.
  [[nodiscard]] Capture::Serial living_holder() const;
  [[nodiscard]] bool is_gone() const { return living_holder() == Capture::Serial::none; }
};

class Holds {
 public:
  // This capture's hold, added if need be.
  Hold& of(const std::shared_ptr<Capture>& capture);

  // Adds the other graphs' holds on a temporary that `taker` reuses. Those graphs are gone, or are
  // on `roster`.
  void inherit(const Holds& others, const Capture& taker, const std::shared_ptr<Roster>& roster);

  // Forgets the graphs that are gone, and says whether any is left.
  bool any_left();

  // A graph that holds the memory and is likely to be the last to go, or none.
  [[nodiscard]] Capture::Serial living_holder() const;

  [[nodiscard]] const std::vector<Hold>& all() const noexcept { return holds_; }

 private:
  void add_range(const Hold::Range& range);
  void fold(const std::shared_ptr<Roster>& roster);

  std::vector<Hold> holds_;
};

}  // namespace warmpool
