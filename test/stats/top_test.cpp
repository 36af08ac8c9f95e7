#include <fcntl.h>
#include <gtest/gtest.h>
#include <pty.h>

#include <optional>

#include "inspect/snapshot/published.hpp"
#include "stats/child.hpp"
#include "stats/sample.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

constexpr const char* kGivenBack = "\x1b[?25h\x1b[?1049l";

class Top : public testing::Test {
 protected:
  void SetUp() override {
    const winsize size{10, 120, 0, 0};
    if (openpty(&keyboard, &terminal, nullptr, nullptr, &size) != 0) GTEST_SKIP() << "no pty";
    fcntl(keyboard, F_SETFL, O_NONBLOCK);
    snapshot.reason = "published";
    ASSERT_TRUE(publication.write(snapshot));
  }

  void TearDown() override {
    top.reset();
    close(keyboard);
    close(terminal);
  }

  Child& start(const std::string& target = "") {
    Child& child = top.emplace([&] {
      // A group of its own, since an orphaned one cannot be stopped.
      setpgid(0, 0);
      dup2(terminal, STDIN_FILENO);
      dup2(terminal, STDOUT_FILENO);
      for (const int number : {SIGINT, SIGHUP, SIGTSTP}) std::signal(number, SIG_DFL);
      setenv("TERM", "xterm", 1);
      return execl(WARMPOOL_COMMAND, "warmpool", "top", "--interval", "20ms", "--publish-folder",
                   folder.path().c_str(), target.empty() ? nullptr : target.c_str(), nullptr);
    });
    EXPECT_TRUE(shows("q quits"));
    EXPECT_FALSE(echoes());
    return child;
  }

  // Waits for new output with that text.
  bool shows(const std::string& text) {
    screen.clear();
    return eventually([&] {
      std::array<char, 4096> bytes{};
      for (ssize_t got = 0; (got = read(keyboard, bytes.data(), bytes.size())) > 0;) {
        screen.append(bytes.data(), static_cast<std::size_t>(got));
      }
      return screen.find(text) != std::string::npos;
    });
  }

  void type(std::string_view keys) const {
    ASSERT_GT(write(keyboard, keys.data(), keys.size()), 0);
  }

  [[nodiscard]] bool echoes() const {
    termios modes{};
    tcgetattr(terminal, &modes);
    return (modes.c_lflag & ECHO) != 0 && (modes.c_lflag & ICANON) != 0;
  }

  ScratchFolder folder;
  Snapshot snapshot = sample();
  Publication publication{folder.path()};
  int keyboard = -1;
  int terminal = -1;
  std::string screen;
  std::optional<Child> top;
};

TEST_F(Top, ItFollowsTheFiguresAndQGivesTheTerminalBack) {
  Child& child = start();
  snapshot.unix_milliseconds += 2000;
  snapshot.pools[0].stats.allocations += 24690;
  ASSERT_TRUE(publication.write(snapshot));
  EXPECT_TRUE(shows(" 12345 "));
  type("q");
  EXPECT_TRUE(shows(kGivenBack));
  EXPECT_EQ(child.wait(), 0);
  EXPECT_TRUE(echoes());
}

TEST_F(Top, ASignalGivesTheTerminalBack) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    Child& child = start();
    kill(child.pid(), number);
    ASSERT_TRUE(shows(kGivenBack));
    EXPECT_EQ(child.wait(), 128 + number);
    EXPECT_TRUE(echoes());
  }
}

TEST_F(Top, WhileItIsStoppedTheShellHasTheTerminal) {
  const Child& child = start();
  child.stop(SIGTSTP);
  EXPECT_TRUE(echoes());
  EXPECT_TRUE(shows(kGivenBack));
  kill(child.pid(), SIGCONT);
  EXPECT_TRUE(shows("q quits"));
  EXPECT_FALSE(echoes());
}

TEST_F(Top, ItFitsTheScreenScrollsAndEndsWithItsProcess) {
  Child& child = start(publication.path());
  const winsize size{3, 12, 0, 0};
  ioctl(keyboard, TIOCSWINSZ, &size);
  kill(child.pid(), SIGWINCH);
  EXPECT_TRUE(shows("\x1b[Kwarmpool top\r\r\n\x1b[Kprocess 4121\r\r\n\x1b[Krunning; the\x1b[H"));
  type("j");
  EXPECT_TRUE(shows("warmpool top\r\r\n\x1b[Krunning; the"));
  publication.withdraw();
  EXPECT_TRUE(shows("the process has ended"));
  EXPECT_EQ(child.wait(), 0);
  EXPECT_TRUE(echoes());
}

}  // namespace
}  // namespace warmpool
