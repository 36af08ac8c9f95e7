#include "report/names.hpp"

#include <algorithm>

namespace warmpool::report {
namespace {

constexpr std::size_t kMostFrames = 96;
// What a frame's number, and the brackets and names around a frame or a stack, take in the page.
constexpr std::size_t kNumberBytes = 6;
constexpr std::size_t kBracketBytes = 24;

// Returns the size of the text in the page's JSON, where some characters are escaped.
std::size_t page_bytes_of(std::string_view text) {
  const auto escaped =
      std::ranges::count_if(text, [](char c) { return c == '<' || c == '"' || c == '\\'; });
  return text.size() + 5 * static_cast<std::size_t>(escaped) + 3;
}

bool spend(std::size_t& budget, std::size_t bytes) {
  const bool enough = bytes <= budget;
  budget = enough ? budget - bytes : 0;
  return enough;
}

StackFrame frame_from(const std::string& text) {
  const FrameParts parts = parts_of_frame(text);
  StackFrame frame{clipped(short_function(parts.function)), "", author_of(text)};
  if (!parts.line.empty()) {
    // The end of a path says the most.
    const std::size_t cut = left_of(parts.path.size(), 200);
    frame.place =
        (cut == 0 ? "" : "...") + clipped(parts.path.substr(cut)) + ":" + clipped(parts.line, 10);
  } else if (!parts.offset.empty()) {
    frame.place =
        clipped(parts.path.substr(parts.path.rfind('/') + 1)) + "+" + clipped(parts.offset, 18);
  }
  return frame;
}

}  // namespace

std::int32_t Names::holder(HolderKey key) {
  if (const auto found = listed_holders_.find(key); found != listed_holders_.end()) {
    return found->second;
  }
  if (name_bytes_ == 0) return kNone;
  std::string name = holders_.name_of(key);
  if (!spend(name_bytes_, page_bytes_of(name))) return kNone;
  report_.holders.push_back(std::move(name));
  return listed_holders_[key] = static_cast<std::int32_t>(report_.holders.size() - 1);
}

std::int32_t Names::stack(std::uint32_t label) {
  const auto [entry, is_new] = listed_stacks_.try_emplace(label);
  if (is_new) entry->second = add_stack(holders_.stack_of(label));
  return entry->second;
}

std::int32_t Names::add_stack(std::span<const std::string> frames) {
  if (frames.empty() || stack_bytes_ == 0) return kNone;
  // A stack that is too deep loses its outer frames, but never the user's own.
  const std::size_t own = own_frame(frames);
  const std::size_t first = left_of(own + 1, kMostFrames);
  frames = frames.subspan(first, std::min(frames.size() - first, kMostFrames));
  if (!spend(stack_bytes_, kBracketBytes + kNumberBytes * frames.size())) return kNone;

  CallStack stack{{}, static_cast<std::uint32_t>(own - first)};
  for (const std::string& text : frames) {
    auto found = listed_frames_.find(text);
    if (found == listed_frames_.end()) {
      StackFrame frame = frame_from(text);
      if (!spend(stack_bytes_, kBracketBytes + page_bytes_of(frame.function + frame.place))) {
        return kNone;
      }
      found = listed_frames_.emplace(text, static_cast<std::uint32_t>(report_.frames.size())).first;
      report_.frames.push_back(std::move(frame));
    }
    stack.frames.push_back(found->second);
  }
  report_.stacks.push_back(std::move(stack));
  return static_cast<std::int32_t>(report_.stacks.size() - 1);
}

std::uint32_t Names::colour(const Origin& block) const {
  const auto found = listed_holders_.find(holders_.key_of(block));
  if (found == listed_holders_.end()) return kColours;
  const auto index = static_cast<std::uint32_t>(found->second);
  return index < report_.coloured ? index : kColours;
}

}  // namespace warmpool::report
