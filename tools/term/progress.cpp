#include "term/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "term/screen.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kEraseLine = "\r\x1b[K";

bool can_erase_lines() {
  const char* kind = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  return isatty(STDERR_FILENO) != 0 && kind != nullptr && std::string_view(kind) != "dumb";
}

}  // namespace

Progress::Progress(const std::string& work)
    : work_(printable(work)),
      on_terminal_(can_erase_lines()),
      next_(std::chrono::steady_clock::now() + (on_terminal_ ? 300ms : 1000ms)) {}

Progress::~Progress() {
  if (shown_ && on_terminal_) std::cerr << kEraseLine;
}

void Progress::show(double done) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  next_ = now + (on_terminal_ ? 100ms : 5000ms);
  shown_ = true;
  const int hundredths = static_cast<int>(std::clamp(done, 0.0, 1.0) * 100);
  const std::string line = formatted("warmpool: {}% of {}", hundredths, work_);
  // A line that wraps could not be erased.
  std::cerr << (on_terminal_ ? formatted("{}{}", kEraseLine,
                                         fit(line, screen_size(STDERR_FILENO).columns - 1))
                             : line + "\n");
}

}  // namespace warmpool::command
