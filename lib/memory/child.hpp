#pragma once

namespace warmpool {

// Tells when a forked child, and every process that it has forked in turn, has ended or called
// exec.
//
// The child inherits a System V segment of its own, which the kernel removes when the last process
// loses it. Unlike a pipe it needs no descriptor, which the program could see or close.
class Child {
 public:
  // For just before the fork.
  Child() noexcept;
  // For just after it, in the parent, even if it has failed.
  void forked() noexcept;

  // Never true where the system has no segment to give.
  [[nodiscard]] bool has_ended() const noexcept;

 private:
  int segment_ = -1;
  void* attached_ = nullptr;
};

}  // namespace warmpool
