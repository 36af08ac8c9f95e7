#include "record/labels.hpp"

#include "base/interned.hpp"
#include "record/stack_source.hpp"
#include "record/symbols.hpp"

namespace warmpool::labels {
namespace {

constexpr LabelId kOverflow{1};
constexpr std::size_t kFirstTag = 2;
constexpr std::size_t kFirstStack = kFirstTag + kMostTags;
constexpr std::size_t kLongestSourcedStack = 16384;
static_assert(kFirstStack + kMostStacks <= kLabelIds);

using Lines = std::vector<std::string>;

struct Stack {
  LabelId tag;
  std::vector<Frame> frames;
  std::atomic<const Lines*> lines = nullptr;  // Set once, when the lines are complete.
};

struct Nothing {};

constinit Interned<Nothing, kMostTags> tags;
constinit Interned<Stack, kMostStacks> stacks;
constinit std::atomic<StackSource> stack_source = nullptr;  // It guards no data.

std::size_t index_of(LabelId label) { return static_cast<std::size_t>(label); }
Stack& stack_of(LabelId label) { return stacks.value(index_of(label) - kFirstStack); }

// Cuts a tag to kLongestTag bytes, but never inside a character of UTF-8.
std::string_view shortened(std::string_view text) {
  if (text.size() <= kLongestTag) return text;
  std::size_t size = kLongestTag;
  while (size > kLongestTag - 3 && (static_cast<unsigned char>(text[size]) & 0xC0) == 0x80) --size;
  return text.substr(0, size);
}

void write_lines(const std::vector<Stack*>& unwritten) {
  std::vector<Frame> frames;
  for (const Stack* stack : unwritten) {
    frames.insert(frames.end(), stack->frames.begin(), stack->frames.end());
  }
  const Symbols symbols(frames);
  for (Stack* stack : unwritten) {
    auto lines = std::make_unique<Lines>();
    for (const Frame& frame : stack->frames) {
      if (!lines->empty() || !symbols.is_ours(frame)) lines->push_back(symbols.text_of(frame));
    }
    const Lines* none = nullptr;
    // NOLINTNEXTLINE(bugprone-unused-return-value): the stack owns it now.
    if (stack->lines.compare_exchange_strong(none, lines.get())) static_cast<void>(lines.release());
  }
}

// A last line that was cut off is left out.
Lines split(std::string_view text) {
  Lines lines;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  return lines;
}

}  // namespace

LabelId of_tag(std::string_view text) noexcept {
  if (text.empty()) return LabelId::none;
  try {
    const auto number = tags.number_of(shortened(text), [] { return Nothing(); });
    return number ? static_cast<LabelId>(kFirstTag + *number) : kOverflow;
  } catch (const std::bad_alloc&) {
    return kOverflow;
  }
}

LabelId of_stack(LabelId tag, std::span<const std::uintptr_t> calls) noexcept {
  try {
    std::string key(reinterpret_cast<const char*>(calls.data()), calls.size_bytes());
    key.append(reinterpret_cast<const char*>(&tag), sizeof tag);
    // The frames are located now, since a library may be unloaded before the stack is described.
    const auto number = stacks.number_of(key, [&] { return Stack{tag, locate(calls)}; });
    return number ? static_cast<LabelId>(kFirstStack + *number) : tag;
  } catch (const std::bad_alloc&) {
    return tag;
  }
}

void set_stack_source(StackSource source) noexcept { stack_source = source; }

std::optional<LabelId> of_sourced_stack(LabelId tag) noexcept {
  const StackSource source = stack_source;
  const std::size_t sources_number = source != nullptr ? source(nullptr, 0) : 0;
  if (sources_number == 0) return std::nullopt;
  // It is whole words, which the key of a machine's stack never is.
  const std::array<std::uintptr_t, 3> key = {reinterpret_cast<std::uintptr_t>(source),
                                             sources_number, index_of(tag)};
  static_assert(sizeof tag % sizeof(std::uintptr_t) != 0);
  try {
    const auto number = stacks.number_of({reinterpret_cast<const char*>(&key), sizeof key}, [&] {
      std::string text(kLongestSourcedStack, '\0');
      text.resize(source(text.data(), text.size()));
      return Stack{tag, {}, new Lines(split(text))};
    });
    return number ? static_cast<LabelId>(kFirstStack + *number) : tag;
  } catch (const std::bad_alloc&) {
    return tag;
  }
}

bool any_tags() noexcept { return !tags.empty(); }

bool has_stack(LabelId label) noexcept { return index_of(label) >= kFirstStack; }

LabelId without_stack(LabelId label) noexcept {
  return has_stack(label) ? stack_of(label).tag : label;
}

std::string_view tag_text(LabelId label) noexcept {
  const LabelId tag = without_stack(label);
  if (tag == LabelId::none) return {};
  return tag == kOverflow ? kOtherTags : tags.key(index_of(tag) - kFirstTag);
}

std::vector<Label> describe(std::span<const LabelId> labels) {
  std::vector<Stack*> unwritten;
  for (const LabelId label : labels) {
    if (has_stack(label) && stack_of(label).lines == nullptr) unwritten.push_back(&stack_of(label));
  }
  write_lines(unwritten);
  std::vector<Label> described;
  for (const LabelId label : labels) {
    described.push_back(
        {std::string(tag_text(label)), has_stack(label) ? *stack_of(label).lines : Lines()});
  }
  return described;
}

}  // namespace warmpool::labels
