// The tags and call stacks that this copy of the library has met, by the numbers that blocks carry.
// Nothing here takes a lock of ours.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "heap/stamp.hpp"
#include "record/label.hpp"

namespace warmpool::labels {

inline constexpr std::size_t kLongestTag = 128;
inline constexpr std::size_t kMostTags = 1000;
inline constexpr std::size_t kMostStacks = 3000;
inline constexpr std::string_view kOtherTags = "(other tags)";

// The label of what this thread allocates now. The initial-exec model makes it one load.
[[gnu::tls_model("initial-exec")]] inline thread_local constinit Stamp current;

// Empty text is no tag.
LabelId of_tag(std::string_view text) noexcept;

// `tag` with these return addresses, innermost first; `tag` alone once there are too many stacks.
LabelId of_stack(LabelId tag, std::span<const std::uintptr_t> calls) noexcept;

[[nodiscard]] bool any_tags() noexcept;
[[nodiscard]] bool has_stack(LabelId label) noexcept;
[[nodiscard]] LabelId without_stack(LabelId label) noexcept;
[[nodiscard]] std::string_view tag_text(LabelId label) noexcept;

// A stack's first description reads symbols from files, so ask for many at once.
std::vector<Label> describe(std::span<const LabelId> labels);

}  // namespace warmpool::labels
