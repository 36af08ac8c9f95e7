#pragma once

namespace warmpool {

// Tells when a forked child, and every process that it has forked in turn, has ended or called
// exec.
//
// The child inherits a System V segment of its own, which the kernel removes when the last process
// loses it. Unlike a pipe it needs no descriptor, which the program could see or close.
class Child {
 public:
  // Construct it just before the fork.
  Child() noexcept;
  // Call it in the parent just after the fork, even if the fork has failed.
  void forked() noexcept;

  // Never true where the system has no segment to give.
  [[nodiscard]] bool has_ended() const noexcept;

 private:
  int segment_ = -1;
  void* attached_ = nullptr;
};

}  // namespace warmpool
