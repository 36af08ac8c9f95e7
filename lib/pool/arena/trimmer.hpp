#pragma once

#include <chrono>
#include <optional>

#include "pool/arena/finisher.hpp"

namespace warmpool {

// Gives free memory back to the driver: on request, for the limit and the headroom, and when it has
// been idle. Call it with no lock held, except for `set_limit`.
class Trimmer {
 public:
  Trimmer(Tiers& tiers, Finisher& finisher)
      : tiers_(tiers), parts_(tiers.parts), finisher_(finisher) {}

  // `trim`, `shrink` and `release_finished` stop once at most `keep` bytes are reserved, and return
  // how much went back.
  Bytes trim(Bytes keep);
  // As `trim`, but it leaves what warm-up has reserved.
  Bytes shrink(Bytes keep, Patience patience);
  // Takes only what is finished already.
  Bytes release_finished(Bytes keep, Patience patience);

  // Gives back what has been finished and unused for `age`; if `quiet`, from every cache too.
  void release_aged(std::chrono::milliseconds age, bool quiet, Patience patience);

  // Follow it with `trim_to_limit`.
  void set_limit(Bytes limit);
  void trim_to_limit();
  [[nodiscard]] bool is_over_limit() const noexcept {
    return parts_.footprint.reserved() > parts_.footprint.limit();
  }

  // Gives back what the pool may not keep, and turns the hits on again if nothing is against them.
  void return_to_limit(Patience patience);

  // Waits until what other threads are giving back has reached the driver.
  void wait_for_memory_in_transit();

  // See Note [Huge pages]. The hits are off from `expect_idle_huge_pages` until
  // `replace_huge_pages` has run.
  void expect_idle_huge_pages();
  void replace_huge_pages(StreamHeap& stream);

  // The background thread's round: the limit, the headroom and idle memory. Never waits for the
  // device. Returns when the next round is due, if any is needed.
  std::optional<std::chrono::milliseconds> tend();

 private:
  Bytes release_with_wait(Bytes keep);
  void release_idle(std::chrono::milliseconds age);

  Tiers& tiers_;
  ArenaParts& parts_;
  Finisher& finisher_;
  std::atomic<bool> has_idle_huge_pages_ = false;  // It guards no data.

  // Only the background thread uses the members below.
  std::chrono::steady_clock::time_point next_idle_round_;
  std::uint64_t calls_at_idle_round_ = 0;
};

}  // namespace warmpool
