#pragma once

#include <condition_variable>
#include <future>

#include "pool/kind_pools.hpp"
#include "transfer/stager.hpp"
#include "warm/profile.hpp"
#include "warm/ready_streams.hpp"

namespace warmpool {

// A pool's warm-ups, and the profiles that tell the next run what to warm.
class Warmer {
 public:
  Warmer(Device& device, detail::KindPools& pools, Stager& stager);
  Warmer(const Warmer&) = delete;
  Warmer& operator=(const Warmer&) = delete;

  WarmUpReport run(const WarmUp& plan);
  std::future<WarmUpReport> run_in_background(WarmUp plan);
  void prepare_thread(std::optional<Stream> stream);

  ReadyStreams& streams() noexcept { return streams_; }

  // Throws if there is nothing to save, or it cannot be written.
  void save_profile(const std::string& path);

  // Saves the profile that the settings ask for, once. Asks the driver nothing.
  void save_at_end() noexcept;

  // For the background thread: saves the profile now if the run has needed more than the file says,
  // so that a kill loses little. Asks the driver nothing.
  void save_if_grown() noexcept;

  // Call it when the pool is destroyed, before its memory goes.
  void close() noexcept;

 private:
  class Steps;

  void run_steps(const WarmUp& plan, Steps& steps);
  void run_once_from_settings() noexcept;
  void reserve_from_settings(Bytes bytes);
  bool follow_profile(const std::string& path, bool& copies);
  std::optional<Profile> profile();
  // The kinds of memory that are in use.
  std::vector<std::pair<detail::KindPool*, Arena*>> open_arenas();

  Device& device_;
  detail::KindPools& pools_;
  Stager& stager_;
  ReadyStreams streams_;
  // The setting `warm-up` gives one of these two.
  const std::optional<Bytes> size_to_reserve_;
  const std::string profile_to_follow_;
  const std::string profile_to_save_;
  // Whoever exchanges one of these first does the work. They guard no data.
  std::atomic<bool> followed_ = false;
  std::atomic<bool> saved_ = false;

  std::mutex saving_;  // This mutex comes before the mutex of `Arenas`.
  std::optional<Bytes> bytes_in_file_;

  std::mutex mutex_;  // A leaf.
  std::condition_variable ended_;
  int in_background_ = 0;
};

}  // namespace warmpool
