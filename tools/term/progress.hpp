#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace warmpool::command {

// Shows on stderr how far a long piece of work has come; quick work shows nothing. On a terminal it
// is one line, erased at the end, and elsewhere a line now and then. For one thread at a time.
class Progress {
 public:
  // `work` reads like "reading my.csv".
  explicit Progress(const std::string& work);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `done` is from 0 to 1. It reads the clock, so call it for every few thousand steps.
  void show(double done);
  [[nodiscard]] std::function<void(double)> callback() {
    return [this](double done) { show(done); };
  }

 private:
  std::string work_;
  bool on_terminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace warmpool::command
