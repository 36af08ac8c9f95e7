#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "pool/arena/tiers.hpp"
#include "pool/holder_watch.hpp"

namespace warmpool {

class Arena;

// Gathers the facts of a shortage for the diagnosis, and remembers the arena's failures.
class Refusals {
 public:
  using ArenaVisitor = std::function<void(Arena& other, bool is_of_same_pool)>;

  // What the arena cannot know of itself.
  struct Surroundings {
    Bytes limit_of_settings = Footprint::kNoLimit;
    bool preloaded = false;
    bool has_stacks = false;
    // Visits the process's other arenas of the same kind and device, such as those of regions.
    std::function<void(const ArenaVisitor&)> visit_others{};
  };

  struct Failures {
    std::chrono::system_clock::time_point first_at;
    std::chrono::system_clock::time_point last_at;
    std::optional<diagnosis::Situation> last;
  };

  explicit Refusals(Tiers& tiers) : tiers_(tiers), parts_(tiers.parts) {}

  // Call it before another thread can see the arena.
  void set_surroundings(Surroundings surroundings) { surroundings_ = std::move(surroundings); }

  // Gives the error's text. It counts a failure, unless the caller will retry.
  std::string explain(Bytes bytes);

  // The program has taken memory beside the pool, which a limit would count too.
  void note_unpooled();

  // Leaves out the other arenas, and asks the driver nothing.
  [[nodiscard]] Conditions conditions(Bytes free_bytes) const;
  [[nodiscard]] bool is_limit_set_by_call() const noexcept {
    return parts_.footprint.limit_as_set() != surroundings_.limit_of_settings;
  }

  [[nodiscard]] std::uint64_t count() const noexcept {
    return count_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] Failures failures() { return *failures_.lock(); }

  HolderWatch watch;

 private:
  // The largest holders are kept for a while if they took long to find.
  struct Holders {
    std::vector<diagnosis::Holder> largest;
    std::chrono::steady_clock::time_point good_until;
  };

  std::vector<diagnosis::Holder> largest_holders();
  diagnosis::Situation situation_for(Bytes bytes);
  static void add_arena(diagnosis::Situation& situation, Arena& other);
  void remember(const diagnosis::Situation& situation);

  Tiers& tiers_;
  ArenaParts& parts_;
  Surroundings surroundings_;
  std::atomic<std::uint64_t> count_ = 0;    // Relaxed: it guards no data.
  std::atomic<bool> has_unpooled_ = false;  // Likewise.
  Guarded<Holders> holders_;                // A leaf.
  Guarded<Failures> failures_;              // A leaf.
};

}  // namespace warmpool
