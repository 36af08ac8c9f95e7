// Collects a trace's events, and pairs each free with its allocation.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/trace/fault.hpp"
#include "formats/trace/trace.hpp"
#include "record/trace/recording.hpp"

namespace warmpool {

// A block is known by its pool and address. Faults are thrown without a line, which the caller
// adds.
class TraceBuilder {
 public:
  // Calling this first, when the number of events is known, saves `finish` from copying them.
  void expect(std::size_t events);

  // The allocation of the live block, or null. Valid until the next event.
  [[nodiscard]] const RecordedEvent* live(std::uint16_t pool, std::uint64_t address) const;

  // No block may be live at the event's address. The event gets the next block number.
  void allocate(RecordedEvent event);
  // A block must be live at the event's address. The event gets that block's number, bytes and
  // label.
  void free(RecordedEvent event);
  // Adds an event that is neither an allocation nor a free.
  void add(const RecordedEvent& event);

  [[nodiscard]] std::size_t size() const { return size_; }
  RecordedEvent& at(std::size_t index) { return chunks_[index >> shift_][index & mask()]; }

  // Moves the events, and the figures that come from them, into `recording`.
  void finish(Recording& recording);

 private:
  // The table of live blocks uses open addressing and leaves each key in its event. It must be
  // small, since a trace may have ten million blocks live.
  struct Entry {
    std::uint32_t hash = 0;  // Zero if empty.
    std::uint32_t event = 0;
  };

  [[nodiscard]] std::size_t mask() const { return (std::size_t{1} << shift_) - 1; }
  [[nodiscard]] const RecordedEvent& event_of(Entry entry) const {
    return chunks_[entry.event >> shift_][entry.event & mask()];
  }
  [[nodiscard]] std::size_t find(std::uint16_t pool, std::uint64_t address) const;
  void insert(Entry entry);
  void erase(std::size_t position);

  // A vector that doubles would hold the events twice. These chunks are large enough that malloc
  // gives each back to the system.
  unsigned shift_ = 20;
  std::vector<std::vector<RecordedEvent>> chunks_ = {{}};
  std::size_t size_ = 0;

  std::vector<Entry> table_ = std::vector<Entry>(1024);
  std::size_t live_blocks_ = 0;
  std::uint32_t blocks_ = 0;
  std::uint64_t live_bytes_ = 0;
  std::uint64_t peak_live_bytes_ = 0;
};

// Numbers streams or threads in order of appearance.
template <typename Name>
class Numbering {
 public:
  explicit Numbering(const char* plural) : plural_(plural) {}

  template <typename Text>
  std::uint32_t operator()(const Text& name) {
    if (last_ == nullptr || last_->first != name) {
      last_ = &*numbers_.try_emplace(Name(name), static_cast<std::uint32_t>(size())).first;
      if (size() > kMaxTraceNames) throw too_many(plural_, kMaxTraceNames);
    }
    return last_->second;
  }

  [[nodiscard]] std::size_t size() const { return numbers_.size(); }

 private:
  const char* plural_;
  std::unordered_map<Name, std::uint32_t> numbers_;
  const std::pair<const Name, std::uint32_t>* last_ = nullptr;
};

}  // namespace warmpool
