#include "formats/trace/torch_snapshot.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "formats/trace/fault.hpp"
#include "share/descriptor.hpp"
#include "torch_history_text.hpp"

namespace warmpool {
namespace {

[[noreturn]] void cannot_convert(const std::string& cause) {
  throw TraceFault{
      0,
      "it is a pickle, as PyTorch's memory snapshots are, and reading one needs Python 3.8 or "
      "later, but " +
          cause +
          "\n  put python3 on PATH, or convert it where the warmpool package is installed:\n"
          "  python -c \"import warmpool.torch as t; t.snapshot_to_trace('snapshot.pickle', "
          "'trace.csv')\""};
}

class ConvertedInput final : public TraceInput {
 public:
  ConvertedInput() {
    std::array<int, 2> ends{};
    if (!errors_ || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      cannot_convert(std::string("there is no descriptor for it: ") + std::strerror(errno));
    }
    socket_ = share::Descriptor(ends[0]);
    start(share::Descriptor(ends[1]));
  }

  ~ConvertedInput() override {
    if (child_ == 0) return;
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
  }

  // The converter reads all of its input before it writes. If it has ended, `produce` says why.
  void send_all(TraceInput& pickle) {
    for (std::string_view bytes; !(bytes = pickle.peek(1)).empty();) {
      const ssize_t sent = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) break;
      if (sent > 0) pickle.consume(static_cast<std::size_t>(sent));
    }
    if (!pickle.defect().cause.empty()) throw TraceFault{0, pickle.defect().cause};
    shutdown(socket_.get(), SHUT_WR);
  }

  [[nodiscard]] double done() const override { return 0; }

 private:
  // With -I and -S, Python imports nothing from the working folder or from installed packages.
  void start(const share::Descriptor& other_end) {
    std::array<std::string, 5> words = {"python3", "-I", "-S", "-c", kTorchHistoryText};
    std::array<char*, 6> arguments{};
    for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, other_end.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, other_end.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors_.get(), STDERR_FILENO);
    const int error =
        posix_spawnp(&child_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) cannot_convert(std::string("python3 cannot be run: ") + std::strerror(error));
  }

  std::size_t produce(std::span<char> room) override {
    ssize_t got = 0;
    do {
      got = read(socket_.get(), room.data(), room.size());
    } while (got < 0 && errno == EINTR);
    if (got > 0) return static_cast<std::size_t>(got);
    check_ending();
    return 0;
  }

  void check_ending() {
    constexpr int kRefused = 3;  // The converter's exit status for a bad snapshot.
    int status = 0;
    while (waitpid(child_, &status, 0) < 0 && errno == EINTR) {
    }
    child_ = 0;
    if (WIFSIGNALED(status)) {
      throw TraceFault{
          0, formatted("reading the pickle ended with signal {}; it is damaged, or memory ran out",
                       WTERMSIG(status))};
    }
    if (WEXITSTATUS(status) == 0) return;
    std::string said(4096, '\0');
    said.resize(static_cast<std::size_t>(
        std::max<ssize_t>(pread(errors_.get(), said.data(), said.size(), 0), 0)));
    while (said.ends_with('\n')) said.pop_back();
    const std::string last_line = printable(said.substr(said.rfind('\n') + 1));
    if (WEXITSTATUS(status) == kRefused) throw TraceFault{0, last_line};
    cannot_convert("python3 failed: " + last_line);
  }

  share::Descriptor errors_{memfd_create("errors", MFD_CLOEXEC)};
  share::Descriptor socket_;
  pid_t child_ = 0;
};

}  // namespace

// The second byte is the protocol. PyTorch writes 2 from C++, and Python's default from Python.
bool is_pickle(std::string_view start) {
  return start.size() >= 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
}

std::unique_ptr<TraceInput> convert_torch_snapshot(TraceInput& pickle) {
  auto converted = std::make_unique<ConvertedInput>();
  converted->send_all(pickle);
  return converted;
}

}  // namespace warmpool
