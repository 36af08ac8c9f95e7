#include "report/holders.hpp"

#include <algorithm>
#include <bit>

#include "base/printable.hpp"
#include "base/text.hpp"

namespace warmpool::report {
namespace {

// A named holder's key is the first label of that name. The key of other blocks is this bit, their
// framework, their stream and their size's bits, which are zero if it stands for all sizes.
constexpr std::uint64_t kUnnamed = std::uint64_t{1} << 63;
constexpr unsigned kFrameworkShift = 40;
constexpr unsigned kStreamShift = 8;

std::string whole(Bytes power_of_two) {
  std::string text = to_text(power_of_two);
  if (const std::size_t point = text.find(".0"); point != std::string::npos) text.erase(point, 2);
  return text;
}

std::string_view name_at(std::span<const std::string> names, std::uint32_t index) {
  return index < names.size() ? std::string_view(names[index]) : std::string_view();
}

// Returns the call site and its callers, if the call site is what names the label's holder.
std::span<const std::string> naming_frames(const Label& label) {
  if (label.stack.empty() || !(label.tag.empty() || is_frameworks_tag(label.tag))) return {};
  return std::span(label.stack).subspan(own_frame(label.stack));
}

// A program that allocates through one function of its own has that call site in every stack.
// Returns how many frames all the stacks then share, or 0 if no frame tells them apart.
std::size_t wrapper_depth(const std::vector<Label>& labels) {
  std::span<const std::string> first;
  std::size_t depth = SIZE_MAX;
  for (const Label& label : labels) {
    const std::span<const std::string> frames = naming_frames(label);
    if (first.empty()) first = frames;
    const auto [mine, theirs] = std::ranges::mismatch(frames, first);
    if (mine == frames.end() || theirs == first.end()) continue;
    depth = std::min(depth, static_cast<std::size_t>(mine - frames.begin()));
    if (depth == 0) break;
  }
  return depth == SIZE_MAX ? 0 : depth;
}

}  // namespace

std::string clipped(std::string_view text, std::size_t most) {
  if (text.size() <= most) return printable(text);
  // The cut must not fall in the middle of a character.
  for (int back = 0; back < 3 && (static_cast<unsigned char>(text[most]) & 0xc0U) == 0x80U;
       ++back) {
    --most;
  }
  return printable(text.substr(0, most)) + "...";
}

unsigned size_bits(Bytes bytes) {
  return std::min(static_cast<unsigned>(std::bit_width(std::max(bytes, kUnit) - 1)), 63U);
}

std::string thread_name(const Recording& recording, std::uint32_t thread) {
  const std::string_view name = name_at(recording.thread_names, thread);
  return name.empty() ? formatted("thread {}", thread) : clipped(name, 40);
}

Holders::Holders(const std::vector<Label>& labels, bool by_stream,
                 std::span<const std::string> stream_names)
    : labels_(labels),
      frameworks_(1),
      by_stream_(by_stream),
      stream_names_(stream_names),
      wrapper_depth_(wrapper_depth(labels)) {
  key_by_name_[""] = HolderKey{kUnnamed};
  key_of_label_.reserve(labels.size());
  for (const Label& label : labels) {
    const auto [entry, is_new] =
        key_by_name_.try_emplace(name_for(label), HolderKey{key_of_label_.size()});
    if (is_new && is_frameworks_tag(entry->first)) {
      entry->second = HolderKey{kUnnamed | frameworks_.size() << kFrameworkShift};
      frameworks_.push_back(entry->first);
    }
    key_of_label_.push_back(entry->second);
  }
}

std::string Holders::name_for(const Label& label) const {
  if (wrapper_depth_ == 0) return holder_name(label);
  const std::span<const std::string> frames = naming_frames(label);
  if (frames.size() <= wrapper_depth_) return holder_name(label);
  return call_site(frames.subspan(wrapper_depth_)) + " through " + short_frame(frames[0]);
}

HolderKey Holders::key_of(const Origin& block) const {
  const auto bits = static_cast<std::uint64_t>(key_of_label_[block.label]);
  if ((bits & kUnnamed) == 0) return HolderKey{bits};
  const std::uint64_t stream = by_stream_ ? block.stream : 0;
  return HolderKey{bits | stream << kStreamShift | size_bits(block.bytes)};
}

std::optional<HolderKey> Holders::key_of(const Label& label) const {
  const auto found = key_by_name_.find(name_for(label));
  return found != key_by_name_.end() ? std::optional(found->second) : std::nullopt;
}

std::string Holders::name_of(HolderKey key) const {
  const auto bits = static_cast<std::uint64_t>(key);
  if ((bits & kUnnamed) == 0) return clipped(name_for(labels_[bits]));
  const std::string& framework = frameworks_[(bits ^ kUnnamed) >> kFrameworkShift];
  std::string name = !framework.empty()   ? framework + " blocks"
                     : labels_.size() > 1 ? "untagged blocks"
                                          : "blocks";
  if ((bits & 0xffU) == 0) return name == "blocks" ? "untagged blocks" : name;
  const Bytes up_to = Bytes{1} << (bits & 0xffU);
  name += " of " + (up_to == kUnit ? "up" : whole(up_to / 2)) + " to " + whole(up_to);
  if (!by_stream_) return name;
  const auto stream = static_cast<std::uint32_t>(bits >> kStreamShift);
  if (stream == RecordedEvent::kNoStream) return name + ", no stream";
  const std::string_view stream_name = name_at(stream_names_, stream);
  return name + ", stream " +
         (stream_name.empty() ? std::to_string(stream) : clipped(stream_name, 40));
}

}  // namespace warmpool::report
