// How the C calls turn exceptions into codes.
#pragma once

#include "warmpool/settings.hpp"

namespace warmpool {

// Keeps the message for warmpool_last_error, and returns the code.
int remember(int code, const char* message) noexcept;

// A failure other than a shortage is logged at `level`.
int code_of_current_exception(LogLevel level) noexcept;

[[noreturn]] void refuse_null_argument();

inline void require_not_null(const void* argument) {
  if (argument == nullptr) [[unlikely]] {
    refuse_null_argument();
  }
}

template <typename Call>
int code_of(LogLevel level, Call call) noexcept {
  try {
    call();
    return 0;
  } catch (...) {
    return code_of_current_exception(level);
  }
}

// Logs a failure as an error, because C callers often ignore results.
template <typename Call>
int code_of(Call call) noexcept {
  return code_of(LogLevel::error, call);
}

}  // namespace warmpool
