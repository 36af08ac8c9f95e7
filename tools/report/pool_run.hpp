// One pool's part of a recording.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/units.hpp"
#include "record/trace/recording.hpp"

namespace warmpool::report {

using Op = RecordedEvent::Op;

// Returns words such as "allocate" or "failed allocation".
const char* name_of(Op op);

// The events of one pool. An event's position is its number among them, from 0.
class PoolRun {
 public:
  // The pools that have events: those that ran out of memory first, then by their peaks.
  static std::vector<PoolRun> split(Recording& recording);

  [[nodiscard]] const Recording& recording() const { return *recording_; }
  [[nodiscard]] const RecordedPool& pool() const { return recording_->pools[pool_]; }
  [[nodiscard]] std::uint16_t number() const { return pool_; }

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(indexes_.size()); }
  const RecordedEvent& operator[](std::uint32_t position) const {
    const std::uint32_t index = indexes_[position];
    return is_modelled(index) ? modelled_[index - recorded_] : recording_->events[index];
  }
  // Nanoseconds or, in a recording without times, the event's number.
  [[nodiscard]] std::uint64_t when(std::uint32_t position) const {
    const std::uint32_t index = indexes_[position];
    return recording_->has_times || is_modelled(index) ? (*this)[position].nanoseconds : index;
  }

  // These two give a recording the layout that it lacks.
  void place(std::uint32_t position, std::uint64_t address) {
    recording_->events[indexes_[position]].address = address;
  }
  struct Reservation {
    std::uint32_t position = 0;
    Extent extent;
    Op op = Op::reserve;  // Or `release`.
  };
  // Each goes before the event at its position. The positions must ascend.
  void add_reservations(const std::vector<Reservation>& reservations);

  [[nodiscard]] Bytes peak_live() const { return peak_live_; }
  // Whether the device could have held a failed allocation beside what was live.
  [[nodiscard]] bool could_fit(Bytes live, Bytes bytes) const;
  // The peak, had the failed allocations that could fit succeeded.
  [[nodiscard]] Bytes most_asked() const { return most_asked_; }

 private:
  PoolRun(Recording& recording, std::uint16_t pool)
      : recording_(&recording), recorded_(recording.events.size()), pool_(pool) {}

  [[nodiscard]] bool is_modelled(std::uint32_t index) const { return index >= recorded_; }

  Recording* recording_;
  std::size_t recorded_;
  std::uint16_t pool_;
  // The modelled events are kept apart, since growing the recording's vector would briefly need its
  // memory twice.
  std::vector<RecordedEvent> modelled_;
  std::vector<std::uint32_t> indexes_;
  Bytes peak_live_ = 0;
  Bytes most_asked_ = 0;
  bool failed_ = false;
};

// For each block of the recording, the position of its free in its pool's run, or kNeverFreed.
using FreePositions = std::vector<std::uint32_t>;
inline constexpr std::uint32_t kNeverFreed = 0xffffffff;
FreePositions free_positions(const std::vector<PoolRun>& runs);

}  // namespace warmpool::report
