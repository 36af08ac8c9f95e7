// What the Python side of a process adds to an allocation: a tag, a stack and a second try.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

#include "python/native/attempt.hpp"
#include "python/native/python_stacks.hpp"
#include "warmpool/error.hpp"
#include "warmpool/statistics.hpp"

namespace warmpool::python {

// Needs the GIL. `relief` is called whenever memory runs out, until `stop_calling_python`.
void start_calling_python(nanobind::callable relief);
// Call it before the interpreter ends: a thread that asks for the GIL after that never gets it.
void stop_calling_python() noexcept;
[[nodiscard]] bool may_call_python() noexcept;

// Sets the calling thread's tag. Empty text means no tag.
void set_users_tag(const std::string& name);

// Tags this thread's blocks "framework" or "framework/the user's tag".
class FrameworkTag {
 public:
  explicit FrameworkTag(std::string_view framework);

 private:
  Tag tag_;
};

// Takes the GIL.
void relieve_shortage() noexcept;

// Calls `allocate`, and if memory runs out, relieves the shortage and calls it again. The pool's
// one callback for shortages is left to the program.
template <typename Allocate>
auto allocate_for(std::string_view framework, Allocate allocate) {
  const auto attempt = [&](bool will_retry) {
    const Attempt scope(will_retry);
    const FrameworkTag tag(framework);
    const PythonStacks stacks;
    return allocate();
  };
  try {
    return attempt(true);
  } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch)
    // The retry comes after this block: `or_sleep` aborts while another exception is being handled.
  }
  relieve_shortage();
  return attempt(false);
}

}  // namespace warmpool::python
