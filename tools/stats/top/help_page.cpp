#include "stats/top/pages.hpp"

namespace warmpool::command {
namespace {

constexpr std::string_view kKeysHelp =
    "  up, down, k, j      select a process, or scroll\n"
    "  PgUp, PgDn, b, space, Home, End      the same, further\n"
    "  Enter, right        open the selected process\n"
    "  Esc, left           go back\n"
    "  a                   show or hide every table of an open process\n"
    "  s, r                sort by the next column; reverse the order\n"
    "  ?, h, F1            this help\n"
    "  q                   quit\n";

constexpr std::string_view kWordsHelp =
    "  live                memory that a program has allocated and not freed\n"
    "  cached              freed memory that its pool keeps for reuse\n"
    "  reserved            all that a pool holds, which nvidia-smi counts as used\n"
    "  outside             CUDA's contexts, libraries, and programs with no pool\n"
    "  paused              memory that a program has given back until it resumes\n"
    "  GPU                 the end of the bus id, as in nvidia-smi\n"
    "  N failed            allocations that ran out of memory; red for a minute\n"
    "  growing             a tag or call site keeps growing, which may be a leak\n"
    "  charts              a column for each update, with the newest at the right\n"
    "  HISTORY             the trend of live memory over about 64 updates\n"
    "  K, M, G, T          KiB, MiB, GiB and TiB\n";

}  // namespace

StyledLines help_page(const Canvas& canvas) {
  StyledLines page{StyledLine("Keys", Style::strong)};
  append_text(page, kKeysHelp, canvas.size.columns);
  page.emplace_back();
  page.emplace_back("Words", Style::strong);
  append_text(page, kWordsHelp, canvas.size.columns);
  return page;
}

}  // namespace warmpool::command
