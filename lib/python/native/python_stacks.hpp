// Gives the pool Python's call stacks in place of the machine's.
#pragma once

namespace warmpool::python {

// While one exists, this thread's sampled stacks are Python's. The first sample of each stack takes
// the GIL, so hold no lock.
class PythonStacks {
 public:
  PythonStacks() noexcept;
  PythonStacks(const PythonStacks&) = delete;
  PythonStacks& operator=(const PythonStacks&) = delete;
  ~PythonStacks();
};

// Needs the GIL. Returns once no thread reads its frames, which the interpreter's end frees. Call
// it after `may_call_python` has become false.
void wait_for_frame_readers() noexcept;

}  // namespace warmpool::python
