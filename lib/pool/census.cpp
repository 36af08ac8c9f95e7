#include "pool/census.hpp"

#include <algorithm>
#include <span>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "record/labels.hpp"

namespace warmpool {

std::string Census::largest_holders() const {
  constexpr std::size_t kMostNamed = 3;
  std::map<LabelId, Count> by_tag;
  for (const auto& [label, count] : by_label) by_tag[labels::without_stack(label)].add(count);
  const Bytes untagged = by_tag[LabelId::none].bytes;
  by_tag.erase(LabelId::none);
  std::vector<std::pair<LabelId, Count>> tags(by_tag.begin(), by_tag.end());
  std::ranges::stable_sort(tags, std::greater(), [](const auto& tag) { return tag.second.bytes; });
  std::string text;
  Bytes rest = all.bytes - untagged;
  for (const auto& [tag, count] : std::span(tags).first(std::min(tags.size(), kMostNamed))) {
    text += formatted("{}{} in {} tagged {}", text.empty() ? "" : ", ", to_text(count.bytes),
                      count_of(count.blocks, "block"), excerpt(labels::tag_text(tag)));
    rest -= count.bytes;
  }
  if (rest != 0) {
    text +=
        formatted(", {} under {}", to_text(rest), count_of(tags.size() - kMostNamed, "other tag"));
  }
  if (!text.empty() && untagged != 0) text += formatted(", {} untagged", to_text(untagged));
  return text;
}

}  // namespace warmpool
