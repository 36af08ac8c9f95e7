#pragma once

#include "base/process/ticker.hpp"
#include "inspect/snapshot/published.hpp"
#include "inspect/snapshot_maker.hpp"

namespace warmpool::inspect {

// The background thread that publishes the pools' figures, and saves their profiles as they grow.
// It reads the device only while a reader watches.
class Publisher {
 public:
  Publisher();
  Publisher(const Publisher&) = delete;
  Publisher& operator=(const Publisher&) = delete;
  ~Publisher();

  // For exit, when the thread makes no more rounds.
  void withdraw() noexcept;

 private:
  std::chrono::milliseconds round();
  void watch_while_resting();
  void publish(bool watched);
  void end_publication() noexcept;

  // Only the background thread uses these members.
  SnapshotMaker maker_;
  bool has_begun_ = false;
  bool was_watched_ = false;
  std::chrono::steady_clock::time_point rests_until_;
  std::chrono::steady_clock::time_point watch_rests_until_;
  std::vector<PoolSnapshot> written_;
  std::chrono::steady_clock::time_point written_at_;
  // An owning pointer, atomic because `withdraw` reads it from another thread. The object is fully
  // constructed before it is stored.
  std::atomic<Publication*> publication_ = nullptr;

  std::optional<Ticker> ticker_;
};

}  // namespace warmpool::inspect
