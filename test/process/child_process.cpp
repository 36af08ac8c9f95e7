#include "process/child_process.hpp"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace warmpool {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

}  // namespace

std::vector<std::string> environment_with(const std::vector<std::string>& variables,
                                          const std::vector<std::string_view>& dropped) {
  std::vector<std::string> environment = variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text(*entry);
    const std::string_view name = text.substr(0, text.find('=') + 1);
    const auto replaces = [&](const std::string& given) { return given.starts_with(name); };
    const auto drops = [&](std::string_view prefix) { return text.starts_with(prefix); };
    if (std::ranges::none_of(variables, replaces) && std::ranges::none_of(dropped, drops)) {
      environment.emplace_back(text);
    }
  }
  return environment;
}

ChildProcess::ChildProcess(Launch launch) {
  if (!launch.environment) launch.environment = environment_with({}, {});
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [ours, childs] : launch.descriptors) {
    posix_spawn_file_actions_adddup2(&actions, ours, childs);
  }
  const int error =
      posix_spawn(&pid_, launch.words[0].c_str(), &actions, nullptr,
                  pointers_to(launch.words).data(), pointers_to(*launch.environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), launch.words[0]);
}

ChildProcess::ChildProcess(const std::function<int()>& body) : pid_(fork()) {
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // An exception must end the child, not return it to the test.
  [&]() noexcept { _exit(body()); }();
}

int ChildProcess::wait() {
  const pid_t child = std::exchange(pid_, 0);
  if (child == 0) return -1;
  int status = 0;
  while (waitpid(child, &status, 0) != child) {
    if (errno != EINTR) return -1;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int ChildProcess::end(int signal) { return pid_ > 0 && kill(pid_, signal) == 0 ? wait() : -1; }

void ChildProcess::stop(int signal) const {
  if (pid_ > 0 && kill(pid_, signal) == 0) waitpid(pid_, nullptr, WUNTRACED);
}

}  // namespace warmpool
