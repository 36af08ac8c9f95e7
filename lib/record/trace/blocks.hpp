// Encodes the blocks of a recorded trace. docs/formats.md describes them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "record/trace/clock.hpp"
#include "record/trace/format.hpp"
#include "record/trace/recording.hpp"

namespace warmpool::recorder {

// The result begins with the magic text and the version.
std::string start_block(const Clock& clock, const std::string& command, bool simulated);
std::string pool_block(const Clock& clock, const RecordedPool& pool);
std::string conditions_block(const Clock& clock, std::uint16_t pool, const Conditions& conditions);
std::string thread_block(const Clock& clock, std::uint32_t number, std::string_view name);
std::string label_block(const Clock& clock, std::uint32_t number, const Label& label);
// `kind` is a mark or the end.
std::string mark_block(const Clock& clock, BlockKind kind, std::uint64_t ticks);

// Gathers one thread's events into a block.
class EventEncoder {
 public:
  void add(std::span<const RawEvent> slots);
  void clear() noexcept;

  [[nodiscard]] std::size_t bytes() const { return times_.size() + fields_.size(); }
  [[nodiscard]] std::uint64_t last_ticks() const { return last_.ticks; }
  // The labels of the events added, perhaps with repeats.
  [[nodiscard]] const std::vector<std::uint32_t>& labels() const { return labels_; }
  void make_block(std::string& block, const Clock& clock, std::uint32_t thread) const;

 private:
  void add_batch(std::span<const RawEvent> slots);

  // Times are kept apart: they never repeat, and would cut short every match among the rest.
  std::string times_;
  std::string fields_;
  std::size_t count_ = 0;
  RawEvent last_{};
  std::vector<std::uint32_t> labels_;
};

}  // namespace warmpool::recorder
