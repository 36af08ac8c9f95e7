// What `top` draws, without a terminal.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stats/jobs.hpp"
#include "stats/top/navigator.hpp"
#include "stats/trouble.hpp"
#include "term/table.hpp"

namespace warmpool::command {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Key = TerminalEvent::Kind;

class TopScreen : public testing::Test {
 protected:
  void update(std::vector<Process> processes) { board.update({std::move(processes), 0, {}}, {}); }

  StyledLines lines() { return navigator.draw({board, kBlockGlyphs, size}); }
  std::string screen() { return plain_text(lines()); }

  void press(TerminalEvent event) {
    lines();
    EXPECT_TRUE(navigator.obey(event, {board, kBlockGlyphs, size}));
  }
  void type(char letter) { press({Key::letter, letter}); }

  std::string selection() {
    StyledLines selected = lines();
    std::erase_if(selected, [](const StyledLine& line) { return !line.selected; });
    return plain_text(selected);
  }

  std::optional<Style> style_of(const std::string& text) {
    for (const StyledLine& line : lines()) {
      for (const StyledText& part : line.parts()) {
        if (part.text == text) return part.style;
      }
    }
    return std::nullopt;
  }

  Board board;
  Navigator navigator{false};
  ScreenSize size{24, 80};
};

TEST_F(TopScreen, ProcessesThatFailOrLeakComeFirstAndStandOut) {
  update({job(100, 1), leaking(job(200, 1)), failing(job(300, 2))});
  EXPECT_THAT(screen(), ContainsRegex("\n300 [^\n]*2369 failed[^\n]*\n300 +pinned[^\n]*\n"
                                      "200 [^\n]*growing.*\n100 "));
  EXPECT_EQ(style_of("2369 failed"), Style::alarm);
  EXPECT_EQ(style_of("growing"), Style::warning);
  EXPECT_THAT(screen(), AllOf(HasSubstr("the last 3"), HasSubstr("WARMPOOL_LIMIT"),
                              HasSubstr("COMMAND"), HasSubstr("70.0G free of 80.0G")));
}

TEST_F(TopScreen, AnOldFailureIsNoLongerAnAlarm) {
  Process process = failing(job(300, 2));
  *process.snapshot.pools[0].last_failure_unix_milliseconds -= 600'000;
  update({process});
  EXPECT_EQ(style_of("2369 failed"), Style::warning);
}

TEST_F(TopScreen, At80ColumnsTheAdviceIsWhole) {
  update({leaking(failing(job(300, 2)))});
  const Process& process = board.survey().processes[0];
  EXPECT_THAT(
      screen(),
      HasSubstr(plain_text(diagnosis_lines(process, process.snapshot.pools[0], {80, 1, false}))));
}

TEST_F(TopScreen, EveryPageFitsEverySizeAndTheUsersTextStaysText) {
  std::vector<Process> processes{{"nasty", true, nasty_sample()}, leaking(job(4'000'000, 1))};
  for (unsigned gpu = 1; gpu <= 8; ++gpu) processes.push_back(job(gpu, gpu));
  update(processes);
  for (const TerminalEvent event :
       {TerminalEvent{}, TerminalEvent{Key::enter}, TerminalEvent{Key::letter, 'a'},
        TerminalEvent{Key::letter, '?'}}) {
    press(event);
    for (const ScreenSize each : {ScreenSize{1, 1}, ScreenSize{3, 12}, ScreenSize{10, 50},
                                  ScreenSize{24, 80}, ScreenSize{30, 132}, ScreenSize{70, 280}}) {
      size = each;
      EXPECT_EQ(lines().size(), size.rows);
      const std::string text = screen();
      EXPECT_FALSE(can_drive_a_terminal(text));
      for (const std::string_view line : lines_of(text)) {
        EXPECT_TRUE(size.columns < 50 || width_of(line) <= size.columns) << line;
      }
    }
  }
}

TEST_F(TopScreen, EightGpusAndTheSelectionStayOnA24RowScreen) {
  std::vector<Process> processes;
  for (unsigned i = 0; i < 32; ++i) processes.push_back(job(100 + i, 1 + i % 8));
  update(processes);
  press({Key::end});
  EXPECT_THAT(selection(), ContainsRegex("^131 +8B:00.0[^\n]*\n131 +pinned"));
  for (unsigned gpu = 1; gpu <= 8; ++gpu) {
    EXPECT_THAT(screen(), ContainsRegex(formatted("GPU-0000000{}[^\n]* free of 80.0G", gpu)));
  }
  press({Key::home});
  EXPECT_THAT(selection(), testing::StartsWith("100 "));
}

TEST_F(TopScreen, TheSelectionFollowsItsProcessThroughSortingAndUpdates) {
  std::vector<Process> processes{job(100, 1), job(200, 1), failing(job(300, 1))};
  processes[1].snapshot.pools[0].stats.reserved_bytes += kGiB;
  update(processes);
  type('j');
  EXPECT_THAT(selection(), testing::StartsWith("200 "));
  type('s');
  EXPECT_THAT(screen(), ContainsRegex("\n200 .*\n100 .*\n300 .*sorted by reserved"));
  type('r');
  EXPECT_THAT(screen(), ContainsRegex("\n300 .*\n100 .*\n200 "));
  processes.erase(processes.begin());
  update(processes);
  EXPECT_THAT(selection(), testing::StartsWith("200 "));
}

TEST_F(TopScreen, AProcessOpensAndClosesWhenItEnds) {
  update({job(100, 1), leaking(job(200, 1))});
  size.rows = 100;
  press({Key::enter});
  EXPECT_THAT(screen(), AllOf(HasSubstr("process 200"), HasSubstr("10.0 MiB a second"),
                              Not(HasSubstr("DRIVER CALL"))));
  type('a');
  EXPECT_THAT(screen(), HasSubstr("DRIVER CALL"));
  type('?');
  EXPECT_THAT(screen(), HasSubstr("open the selected process"));
  press({Key::back});
  EXPECT_THAT(screen(), HasSubstr("process 200"));
  update({job(100, 1)});
  EXPECT_THAT(selection(), testing::StartsWith("100 "));
}

TEST_F(TopScreen, TheHistoryShowsGrowthAndTheRateFollowsTheProcesssClock) {
  Process process = job(100, 1);
  Stats& stats = process.snapshot.pools[0].stats;
  for (std::uint64_t i = 1; i <= 8; ++i) {
    stats.live_bytes = i * kGiB / 2;
    stats.allocations += 24690;
    process.snapshot.unix_milliseconds += 2000;
    update({process});
  }
  size.columns = 120;
  EXPECT_THAT(selection(), HasSubstr(" 12345  ▁▁▂▃▅▆▇█"));
  update({process});
  EXPECT_THAT(selection(), HasSubstr(" 12345 "));
}

TEST(Charts, ABarKeepsItsWidthAndAChartItsScale) {
  EXPECT_EQ(bar({3, 1, 2, 10}, 10, kAsciiGlyphs).text(), "###+==....");
  EXPECT_EQ(bar({9, 9, 9, 10}, 10, kAsciiGlyphs).text(), "#########+");
  EXPECT_EQ(bar({1, 0, 0, 0}, 3, kAsciiGlyphs).text(), "...");
  EXPECT_THAT(chart({0, 4, 8, 12, 16}, {0, 16, 6, 2}, kBlockGlyphs),
              ElementsAre("    ▄█", " ▁▄███"));
  EXPECT_EQ(trend({1000, 1001, 1000}, 3, kBlockGlyphs), "▁▁▁");
  EXPECT_EQ(trend({100, 900, 900, 140, 180, 900}, 3, kBlockGlyphs), "▁▄█");
  EXPECT_EQ(short_size(1000 * kMiB), "1.0G");
  EXPECT_EQ(short_size(140 * kGiB), "140G");
}

}  // namespace
}  // namespace warmpool::command
