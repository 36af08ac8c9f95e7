// `top` on a real terminal: a pseudo-terminal for its modes and signals, and tmux for its screen.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pty.h>

#include <optional>

#include "inspect/snapshot/published.hpp"
#include "stats/child.hpp"
#include "stats/jobs.hpp"
#include "trace/scratch_folder.hpp"

namespace warmpool {
namespace {

constexpr const char* kGivenBack = "\x1b[?1049l";

class Top : public testing::Test {
 protected:
  void SetUp() override {
    const winsize size{10, 120, 0, 0};
    if (openpty(&keyboard, &terminal, nullptr, nullptr, &size) != 0) GTEST_SKIP() << "no pty";
    fcntl(keyboard, F_SETFL, O_NONBLOCK);
    fcntl(keyboard, F_SETFD, FD_CLOEXEC);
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
      setenv("TERM", kind, 1);
      setenv("LD_LIBRARY_PATH", NVML_FOLDER, 1);
      return execl(WARMPOOL_COMMAND, "warmpool", "top", "--interval", "20ms", "--publish-folder",
                   folder.path().c_str(), target.empty() ? nullptr : target.c_str(), nullptr);
    });
    EXPECT_TRUE(shows("quits"));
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

  const char* kind = "xterm";
  ScratchFolder folder;
  Snapshot snapshot = sample();
  Publication publication{folder.path()};
  int keyboard = -1;
  int terminal = -1;
  std::string screen;
  std::optional<Child> top;
};

TEST_F(Top, QGivesTheTerminalBackEvenIfItsKindIsUnknown) {
  kind = "no-such-terminal";
  Child& child = start();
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
  EXPECT_TRUE(shows("quits"));
  EXPECT_FALSE(echoes());
}

TEST_F(Top, ItEndsWithTheTerminal) {
  Child& child = start();
  close(std::exchange(keyboard, -1));
  EXPECT_EQ(child.wait(), 0);
}

TEST_F(Top, ItEndsWithItsProcess) {
  Child& child = start(publication.path());
  publication.withdraw();
  EXPECT_TRUE(shows("the process has ended"));
  EXPECT_EQ(child.wait(), 0);
  EXPECT_TRUE(echoes());
}

// Each test has a tmux server of its own, whose socket is in its folder.
class TopInTmux : public testing::Test {
 protected:
  void SetUp() override {
    if (std::system("command -v tmux >/dev/null") != 0) GTEST_SKIP() << "it needs tmux";
    ASSERT_TRUE(healthy.write(command::job(100, 1).snapshot));
    ASSERT_TRUE(troubled.write(command::failing(command::job(300, 1)).snapshot));
  }
  void TearDown() override { tmux("kill-server"); }

  void tmux(const std::string& arguments) const {
    const std::string place = "'" + own.path().native() + "'";
    std::ignore = std::system(("LC_ALL=C.UTF-8 tmux -f /dev/null -S " + place + "/socket " +
                               arguments + " >" + place + "/output 2>&1")
                                  .c_str());
  }

  // `timeout` ends a command that a killed test would leave behind.
  void start(const std::string& variables) const {
    tmux("new-session -d -x 80 -y 24 timeout --foreground 300 env -u NO_COLOR " + variables +
         " LD_LIBRARY_PATH='" NVML_FOLDER "' '" WARMPOOL_COMMAND "' top --interval 100ms" +
         " --publish-folder '" + folder.path().native() + "'");
  }

  void expect_screen(const std::string& pattern, const std::string& flags = "") const {
    const bool seen = eventually([&] {
      tmux("capture-pane -p " + flags);
      return testing::Value(own.read("output"), testing::ContainsRegex(pattern));
    });
    ASSERT_TRUE(seen) << pattern << " is not in\n" << own.read("output");
  }

  ScratchFolder own;
  ScratchFolder folder;
  Publication healthy{folder.path()};
  Publication troubled{folder.path()};
};

TEST_F(TopInTmux, ItShowsEveryGpuInColourAndObeysKeysAndANewSize) {
  start("LC_ALL=C.UTF-8");
  expect_screen(
      "GPU 1  00000000:1B:00.0[^\n]*\n20.0G used █[^\n]*60.0G free of 80.0G\n.*"
      "GPU 2  00000000:2B:00.0.*COMMAND\n300 +1B:00.0[^\n]*2369 failed");
  expect_screen("\x1b\\[31m[^ ]*2369 failed", "-e");
  tmux("send-keys Down Enter");
  expect_screen("process 100 on node7.*kv-cache");
  tmux("send-keys Escape");
  expect_screen("2 of 2");
  tmux("resize-window -x 180 -y 50");
  expect_screen("GPU 1 [^\n]*GPU 2 .*ALLOCS/S");
  tmux("send-keys '?'");
  expect_screen("open the selected process");
}

TEST_F(TopInTmux, WithoutAUtf8LocaleItsBarsAreAscii) {
  start("LC_ALL=C");
  expect_screen("20.0G used #+\\+*=+\\.+ 60.0G free");
}

}  // namespace
}  // namespace warmpool
