#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "warmpool/region.hpp"

namespace warmpool {

class RegionPart;

// A region's name and state, for all pools of this copy of the library. It is never destroyed.
//
// Note [Changing a region]: a pause or a resume waits for the device, so it holds no lock. It moves
// the state to `pausing` or `resuming`, which turns new allocations away, and waits for the visits
// that are under way. Then it has the region's parts to itself, except that their blocks may still
// be freed. Every part is prepared before any is committed, so the change happens whole or not at
// all.
class NamedRegion {
 public:
  enum class State { running, pausing, paused, resuming };

  static constexpr std::uint32_t kMost = 256;

  // While a visit lives, no change of the region gets past its first step.
  class Visit {
   public:
    explicit Visit(NamedRegion& region) noexcept;
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { --region_.visits_; }

    [[nodiscard]] State state() const noexcept { return state_; }
    // `action` completes "cannot ... the region".
    void require_running(const char* action) const;

   private:
    NamedRegion& region_;
    State state_;
  };

  // `of` makes the region if need be, and gives null for an empty name. `find` and `numbered` give
  // null if there is no such region, and `require` throws. None of them takes a lock.
  static NamedRegion* of(std::string_view name);
  static NamedRegion* find(std::string_view name) noexcept;
  static NamedRegion* numbered(std::uint32_t number) noexcept;
  static NamedRegion& require(std::string_view name);

  // The region in which this thread allocates, or null. `enter` returns the one before.
  static NamedRegion* current() noexcept { return innermost; }
  static NamedRegion* enter(NamedRegion* region) noexcept;

  // Both give false, and do nothing, if the region is in that state already. They call `last_step`
  // once all else that can fail has succeeded, and undo everything if it throws.
  [[nodiscard]] bool pause(Contents contents, const std::function<void()>& last_step);
  [[nodiscard]] bool resume(const std::function<void()>& last_step);

  // `add` and `withdraw` need a visit. `remove` waits until no change is under way.
  void add(RegionPart& part);
  void withdraw(RegionPart& part) noexcept;
  void remove(RegionPart& part) noexcept;
  // Whether it is running, and no pool has allocated in it.
  [[nodiscard]] bool is_unused();

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  // From 1 on.
  [[nodiscard]] std::uint32_t number() const noexcept { return number_; }
  // As messages have it: the region "kv-cache"
  [[nodiscard]] std::string title() const;

 private:
  explicit NamedRegion(std::string_view name) : name_(name) {}

  bool begin_change(State from, State passing, State to, const char* action);
  std::vector<RegionPart*> parts();

  [[gnu::tls_model("initial-exec")]] static inline thread_local constinit NamedRegion* innermost =
      nullptr;

  const std::string name_;
  // Neither changes once the region is listed.
  std::uint32_t number_ = 0;
  NamedRegion* older_ = nullptr;

  // Sequentially consistent: of a change and a visit that race, one sees the other.
  std::atomic<State> state_ = State::running;
  std::atomic<int> visits_ = 0;

  std::mutex mutex_;  // A leaf. It guards `parts_`.
  std::vector<RegionPart*> parts_;
};

// While it lives, this thread allocates in no region.
class OutsideRegions {
 public:
  OutsideRegions() noexcept {
    if (outer_ != nullptr) NamedRegion::enter(nullptr);
  }
  OutsideRegions(const OutsideRegions&) = delete;
  OutsideRegions& operator=(const OutsideRegions&) = delete;
  ~OutsideRegions() {
    if (outer_ != nullptr) NamedRegion::enter(outer_);
  }

 private:
  NamedRegion* const outer_ = NamedRegion::current();
};

}  // namespace warmpool
