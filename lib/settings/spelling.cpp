#include "settings/spelling.hpp"

#include <algorithm>

#include "settings/values.hpp"

namespace warmpool::settings {
namespace {

// A slip is a letter that is added, left out, replaced, or swapped with the next.
bool is_within_slips(std::string_view a, std::string_view b, int slips) {
  while (!a.empty() && !b.empty() && a.front() == b.front()) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  if (a.empty() || b.empty()) return a.size() + b.size() <= static_cast<std::size_t>(slips);
  if (slips-- == 0) return false;
  const bool swapped = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return is_within_slips(a.substr(1), b, slips) || is_within_slips(a, b.substr(1), slips) ||
         is_within_slips(a.substr(1), b.substr(1), slips) ||
         (swapped && is_within_slips(a.substr(2), b.substr(2), slips));
}

}  // namespace

std::optional<std::string> nearest_name(std::string_view typed,
                                        const std::vector<std::string>& names) {
  const std::string word = lowered(typed);
  // Two slips would turn one short word into almost any other.
  for (int slips = 0; slips <= (word.size() > 4 ? 2 : 1); ++slips) {
    for (const std::string& name : names) {
      if (is_within_slips(word, lowered(name), slips)) return name;
    }
  }
  const auto longer = std::ranges::find_if(
      names, [&](const std::string& name) { return lowered(name).starts_with(word); });
  return word.size() > 1 && longer != names.end() ? std::optional(*longer) : std::nullopt;
}

}  // namespace warmpool::settings
