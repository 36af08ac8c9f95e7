#pragma once

#include <atomic>
#include <functional>

#include "pool/pool_observer.hpp"
#include "warm/warmer.hpp"

namespace warmpool::inspect {

// A pool's place among those of the process, from its first use to its destruction: through it the
// pool is published, recorded and found for snapshots.
class Inspector final : public PoolObserver {
 public:
  Inspector(Device& its_device, detail::KindPools& its_pools, Warmer& its_warmer);
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  ~Inspector() = default;

  // Call it when the pool is destroyed, before its memory goes. Waits for any `visit_all` that is
  // visiting this pool.
  void close() noexcept;

  // Visits each pool of this copy of the library, the oldest first, with no lock held.
  static void visit_all(const std::function<void(Inspector&)>& visit);

  void before_opening() override;
  void opened(Arena& arena) noexcept override;
  std::string ran_out(const std::string& error) override;

  [[nodiscard]] std::uint32_t number() const noexcept { return number_; }

  Device& device;
  detail::KindPools& pools;
  Warmer& warmer;
  // The pool's settings, with paths that do not depend on the working folder.
  const Settings settings;

 private:
  [[nodiscard]] bool needs_background() const noexcept {
    return settings.publish || !settings.save_profile.empty();
  }
  void open_journal(Arena& arena);
  static void save_snapshots_at_exit();

  // The mutex of the process's list of pools guards `listed_`, `number_` and `recorded_as_`.
  bool listed_ = false;
  std::uint32_t number_ = 0;
  std::array<std::optional<std::uint16_t>, kMemoryKinds.size()> recorded_as_;

  // Raised under the list's mutex. Its decrement pairs with the load in `close`.
  std::atomic<int> visitors_ = 0;
};

}  // namespace warmpool::inspect
