// Who holds a block: the user's tag, or else its call site, or else its size and stream.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "record/trace/recording.hpp"
#include "report/report.hpp"

namespace warmpool::report {

// Makes at most the first `most` bytes printable, and puts "..." for the rest.
std::string clipped(std::string_view text, std::size_t most = 200);

// Returns the exponent of the power of two at or above a size, which counts as at least 512 B.
unsigned size_bits(Bytes bytes);

// Returns the thread's own name, or else one such as "thread 3".
std::string thread_name(const Recording& recording, std::uint32_t thread);

// What is known of a block.
struct Origin {
  Bytes bytes = 0;
  std::uint32_t label = 0;
  std::uint32_t stream = RecordedEvent::kNoStream;
};

inline Origin origin_of(const RecordedEvent& event) {
  return {event.bytes, event.label, event.stream};
}

enum class HolderKey : std::uint64_t {};

// The labels and the streams' names must outlive it.
class Holders {
 public:
  explicit Holders(const std::vector<Label>& labels, bool by_stream = false,
                   std::span<const std::string> stream_names = {});

  [[nodiscard]] HolderKey key_of(const Origin& block) const;
  // This one does not tell blocks apart by size or stream.
  [[nodiscard]] HolderKey key_of(std::uint32_t label) const { return key_of_label_[label]; }
  [[nodiscard]] std::optional<HolderKey> key_of(const Label& label) const;
  [[nodiscard]] std::string name_of(HolderKey key) const;
  [[nodiscard]] const std::vector<std::string>& stack_of(std::uint32_t label) const {
    return labels_[label].stack;
  }

 private:
  [[nodiscard]] std::string name_for(const Label& label) const;

  const std::vector<Label>& labels_;
  std::unordered_map<std::string, HolderKey> key_by_name_;
  std::vector<HolderKey> key_of_label_;
  std::vector<std::string> frameworks_;  // The first is empty, for blocks with no label at all.
  bool by_stream_;
  std::span<const std::string> stream_names_;
  std::size_t wrapper_depth_;
};

}  // namespace warmpool::report
