#include "report/holders.hpp"

#include <algorithm>
#include <bit>

#include "base/printable.hpp"
#include "base/text.hpp"

namespace warmpool::report {
namespace {

constexpr std::size_t kMostFrames = 16;
constexpr std::size_t kMostStacks = 3;

// The key of a block without a label is this bit, its stream and its size's bits.
constexpr std::uint64_t kUnlabelled = std::uint64_t{1} << 63;
constexpr unsigned kStreamShift = 8;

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

std::string whole(Bytes power_of_two) {
  std::string text = to_text(power_of_two);
  if (const std::size_t point = text.find(".0"); point != std::string::npos) text.erase(point, 2);
  return text;
}

// Keeps the `most` with the most bytes, in order.
template <class Key>
void keep_largest(std::vector<std::pair<Bytes, Key>>& rows, std::size_t most) {
  const auto kept = rows.begin() + static_cast<std::ptrdiff_t>(std::min(most, rows.size()));
  std::partial_sort(rows.begin(), kept, rows.end(), [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first > b.first : a.second < b.second;
  });
  rows.erase(kept, rows.end());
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

Holders::Holders(const std::vector<Label>& labels, bool by_stream)
    : labels_(labels), by_stream_(by_stream) {
  std::unordered_map<std::string_view, std::uint32_t> by_tag;
  first_alike_.reserve(labels.size());
  for (std::uint32_t index = 0; const Label& label : labels) {
    if (!label.tag.empty()) {
      first_alike_.push_back(by_tag.try_emplace(label.tag, index).first->second);
    } else {
      first_alike_.push_back(label.stack.empty() ? 0 : index);
    }
    ++index;
  }
  find_telling_frames();
}

// Behind an allocation wrapper every stack begins alike. In sorted order a stack has most in
// common with a neighbour.
void Holders::find_telling_frames() {
  std::vector<std::uint32_t> order;
  for (std::uint32_t index = 0; index < labels_.size(); ++index) {
    if (labels_[index].tag.empty() && !labels_[index].stack.empty()) order.push_back(index);
  }
  std::ranges::sort(order, [&](auto a, auto b) { return stack_of(a) < stack_of(b); });
  telling_frame_.resize(labels_.size());
  for (std::size_t i = 1; i < order.size(); ++i) {
    const std::vector<std::string>& stack = stack_of(order[i]);
    const auto common = static_cast<std::size_t>(
        std::ranges::mismatch(stack, stack_of(order[i - 1])).in1 - stack.begin());
    for (const std::uint32_t index : {order[i - 1], order[i]}) {
      telling_frame_[index] =
          std::min(std::max(telling_frame_[index], common), stack_of(index).size() - 1);
    }
  }
}

HolderKey Holders::key_of(const Origin& block) const {
  if (const std::uint32_t label = first_alike_[block.label]) return HolderKey{label};
  const std::uint64_t stream = by_stream_ ? block.stream : 0;
  return HolderKey{kUnlabelled | stream << kStreamShift | size_bits(block.bytes)};
}

std::string Holders::name_of(HolderKey key) const {
  const auto bits = static_cast<std::uint64_t>(key);
  if (bits == 0) return "untagged blocks";
  if ((bits & kUnlabelled) == 0) {
    const Label& label = labels_[bits];
    if (!label.tag.empty()) return clipped(label.tag);
    const std::size_t telling = telling_frame_[bits];
    return "from " + clipped(label.stack[telling]) +
           (telling == 0 ? "" : " through " + clipped(label.stack.front()));
  }
  const Bytes up_to = Bytes{1} << (bits & 0xffU);
  std::string name = labels_.size() > 1 ? "untagged blocks of " : "blocks of ";
  name += (up_to == kUnit ? "up" : whole(up_to / 2)) + " to " + whole(up_to);
  if (!by_stream_) return name;
  const auto stream = static_cast<std::uint32_t>(bits >> kStreamShift);
  return name +
         (stream == RecordedEvent::kNoStream ? ", no stream" : formatted(", stream {}", stream));
}

std::int32_t Names::holder(HolderKey key) {
  if (const auto found = listed_holders_.find(key); found != listed_holders_.end()) {
    return found->second;
  }
  std::string name = holders_.name_of(key);
  if (!spend(name_bytes_, page_bytes_of(name))) return kNone;
  report_.holders.push_back(std::move(name));
  return listed_holders_[key] = static_cast<std::int32_t>(report_.holders.size() - 1);
}

std::int32_t Names::stack(std::uint32_t label) {
  if (const auto found = listed_stacks_.find(label); found != listed_stacks_.end()) {
    return found->second;
  }
  const std::vector<std::string>& all = holders_.stack_of(label);
  if (all.empty() || stack_bytes_ == 0) return kNone;
  std::vector<std::string> frames;
  for (std::size_t i = 0; i < std::min(all.size(), kMostFrames); ++i) {
    frames.push_back(clipped(all[i]));
    if (!spend(stack_bytes_, page_bytes_of(frames.back()))) return kNone;
  }
  report_.stacks.push_back(std::move(frames));
  return listed_stacks_[label] = static_cast<std::int32_t>(report_.stacks.size() - 1);
}

std::uint32_t Names::colour(const Origin& block) const {
  const auto found = listed_holders_.find(holders_.key_of(block));
  if (found == listed_holders_.end()) return kColours;
  return std::min(static_cast<std::uint32_t>(found->second), kColours);
}

void HolderSums::add(HolderKey key, std::uint32_t label, Sum more) {
  Sum& sum = by_holder_[key];
  sum.bytes += more.bytes;
  sum.blocks += more.blocks;
  if (!names_.holders().stack_of(label).empty()) by_stack_[label] += more.bytes;
}

Holdings HolderSums::finish() {
  Holdings holdings;
  std::vector<std::pair<Bytes, HolderKey>> rows;
  for (const auto& [key, sum] : by_holder_) {
    holdings.bytes += sum.bytes;
    holdings.blocks += sum.blocks;
    rows.emplace_back(sum.bytes, key);
  }
  holdings.holders = rows.size();
  keep_largest(rows, kMostRows);

  std::unordered_map<HolderKey, std::vector<std::pair<Bytes, std::uint32_t>>> stacks;
  for (const auto& row : rows) stacks[row.second];
  for (const auto& [label, bytes] : by_stack_) {
    const auto found = stacks.find(names_.holders().key_of(label));
    if (found != stacks.end()) found->second.emplace_back(bytes, label);
  }
  for (const auto& [bytes, key] : rows) {
    HolderShare share{names_.holder(key), bytes, by_holder_[key].blocks, {}};
    keep_largest(stacks[key], kMostStacks);
    for (const auto& [its_bytes, label] : stacks[key]) {
      if (const std::int32_t stack = names_.stack(label); stack != kNone) {
        share.stacks.push_back({stack, its_bytes});
      }
    }
    holdings.largest.push_back(std::move(share));
  }
  return holdings;
}

}  // namespace warmpool::report
