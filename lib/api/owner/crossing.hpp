// No exception passes between copies of the library. An exception leaves one copy as a code and a
// message, and is thrown again in the other.
#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include "api/owner/table.hpp"

namespace warmpool::owner {

// One call into another copy.
class Crossing {
 public:
  Crossing() noexcept : outer_(std::exchange(innermost, this)) {}
  Crossing(const Crossing&) = delete;
  Crossing& operator=(const Crossing&) = delete;
  ~Crossing() { innermost = outer_; }

  Errors errors() noexcept { return {receive, this}; }

  void throw_if_failed() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  static void report_current_exception(Errors errors) noexcept;

 private:
  static void receive(void* user, int code, const char* message) noexcept;

  [[gnu::tls_model("initial-exec")]] static inline thread_local constinit Crossing* innermost =
      nullptr;

  Crossing* outer_;
  // What this copy's callback threw during the call. If the other copy reports the same error back,
  // the original exception is rethrown, so it keeps its type.
  std::exception_ptr from_callback_;
  std::exception_ptr failure_;
};

// Calls another copy's function, and throws what it reports.
template <typename Function, typename... Arguments>
auto ask(Function function, Arguments... arguments) {
  Crossing crossing;
  if constexpr (std::is_void_v<std::invoke_result_t<Function, Arguments..., Errors>>) {
    function(arguments..., crossing.errors());
    crossing.throw_if_failed();
  } else {
    const auto result = function(arguments..., crossing.errors());
    crossing.throw_if_failed();
    return result;
  }
}

// For a question that an older owner may refuse with no harm done.
inline void ask_if_known(const Table& table, Question question, const void* pointer) noexcept {
  const auto ignore = [](void* /*user*/, int /*code*/, const char* /*message*/) noexcept {};
  table.answer(question, MemoryKind::device, pointer, {ignore, nullptr});
}

// The body of a function that another copy calls.
template <typename Body>
auto reply(Errors errors, Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    Crossing::report_current_exception(errors);
    return decltype(body())();
  }
}

// Has `hear(name, text, number)` called for each item of another copy's list.
template <typename Hear>
Listener listener(Hear& hear) noexcept {
  return {[](void* user, const char* name, const char* text, std::uint64_t number,
             Errors errors) noexcept {
            reply(errors, [&] { (*static_cast<Hear*>(user))(name, text, number); });
          },
          &hear};
}

}  // namespace warmpool::owner
