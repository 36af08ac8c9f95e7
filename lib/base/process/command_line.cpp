#include "base/process/command_line.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/files.hpp"
#include "base/shell_word.hpp"

namespace warmpool::process {

std::string quoted_command_line() {
  constexpr Bytes kLongestLine = 4 * kKiB;
  constexpr const char* kPlaceholder = "COMMAND";
  std::string words;
  try {
    words = read_file("/proc/self/cmdline", kLongestLine);
  } catch (const std::invalid_argument&) {
    return kPlaceholder;
  }
  std::string line;
  for (std::size_t begin = 0; begin < words.size();) {
    const std::size_t end = std::min(words.find('\0', begin), words.size());
    line += (begin == 0 ? "" : " ") + shell_argument(words.substr(begin, end - begin));
    begin = end + 1;
  }
  return line.empty() ? kPlaceholder : line;
}

}  // namespace warmpool::process
