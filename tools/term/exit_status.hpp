#pragma once

#include <stdexcept>
#include <string>

namespace warmpool::command {

// Scripts depend on these numbers. The last two mean what they do in a shell.
enum class ExitStatus {
  ok = 0,
  failed = 1,
  bad_input = 2,
  no_gpu = 3,
  cannot_execute = 126,
  not_found = 127,
};

// Ends the command with a message on stderr.
class Failure : public std::runtime_error {
 public:
  Failure(ExitStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  [[nodiscard]] ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

}  // namespace warmpool::command
