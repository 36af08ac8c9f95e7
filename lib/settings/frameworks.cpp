#include "settings/frameworks.hpp"

#include <sstream>
#include <stdexcept>

#include "settings/spelling.hpp"
#include "settings/values.hpp"

namespace warmpool::settings {

std::string parse_frameworks(std::string_view text) {
  text = bare(text);
  if (is_one_of(text, {"", "off", "0", "false", "no", "n", "none"})) return "off";
  if (is_one_of(text, {"on", "1", "true", "yes", "y", "all"})) return "on";
  std::istringstream words(lowered(text));
  std::string list;
  for (std::string word; std::getline(words, word, ',');) {
    const auto name = nearest_name(bare(word), {"torch", "cupy", "numba", "rmm"});
    if (!name || *name != bare(word)) {
      throw std::invalid_argument("expected on, off, or a list of torch, cupy, numba and rmm" +
                                  (name ? "; did you mean " + *name + "?" : ""));
    }
    list += (list.empty() ? "" : ",") + *name;
  }
  return list;
}

}  // namespace warmpool::settings
