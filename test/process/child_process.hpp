// How tests start another process.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warmpool {

struct Launch {
  struct Redirection {
    int ours;
    int childs;
  };

  std::vector<std::string> words;  // The program's path, and then its arguments.
  std::optional<std::vector<std::string>> environment{};  // By default this process's.
  std::vector<Redirection> descriptors{};
};

// `variables`, which are "NAME=value", and the rest of this process's environment. It leaves out
// inherited entries that begin with one of `dropped`.
std::vector<std::string> environment_with(const std::vector<std::string>& variables,
                                          const std::vector<std::string_view>& dropped);

// A child that is still running is killed when this object is destroyed. The constructors throw
// std::system_error if no process can be started.
class ChildProcess {
 public:
  explicit ChildProcess(Launch launch);
  // Runs `body` in a fork, which exits with its result.
  explicit ChildProcess(const std::function<int()>& body);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { end(SIGKILL); }

  // Zero once the child has been waited for.
  [[nodiscard]] pid_t pid() const { return pid_; }

  // These give the exit status: 128 plus the signal's number after a signal, or -1 if there is no
  // child to wait for.
  int wait();
  int end(int signal);

  // Returns when the child has stopped.
  void stop(int signal = SIGSTOP) const;

 private:
  pid_t pid_ = 0;
};

}  // namespace warmpool
