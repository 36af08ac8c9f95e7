// Where the user is in `top`: the page, the selected process and the order. It turns keys into
// changes of that, and a board into a screen, with no terminal of its own.
#pragma once

#include <string>

#include "formats/program/source_lines.hpp"
#include "stats/top/order.hpp"
#include "stats/top/pages.hpp"
#include "term/event.hpp"

namespace warmpool::command {

class Navigator {
 public:
  // With `opened` it starts on the page of the first process.
  explicit Navigator(bool opened) : opened_(opened) {}

  // Returns exactly the canvas's rows.
  StyledLines draw(const Canvas& canvas);

  // Returns false if the user quits.
  bool obey(TerminalEvent event, const Canvas& canvas);

 private:
  const Process* settle_selection(const Board& board, const std::vector<const Process*>& processes);
  StyledLines scrolled(StyledLines page, std::size_t height);
  [[nodiscard]] StyledLine keys_line(const Canvas& canvas) const;
  void move_by(std::ptrdiff_t steps, const Board& board);
  void obey_letter(char letter);

  bool opened_;
  bool helping_ = false;
  bool all_ = false;
  ProcessOrder order_;
  // The selected process's identity. Until the user chooses one, the first in the order is
  // selected.
  std::string selected_;
  std::size_t place_ = 0;  // Its place in the order, which the next process takes if it ends.
  std::size_t first_row_ = 0;
  std::size_t first_line_ = 0;
  bool has_more_lines_ = false;
  SourceLines source_lines_;
};

}  // namespace warmpool::command
