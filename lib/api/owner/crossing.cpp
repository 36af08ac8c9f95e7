#include "api/owner/crossing.hpp"

#include <cstring>

#include "base/failure.hpp"

namespace warmpool::owner {
namespace {

constexpr int kOutOfMemory = static_cast<int>(Code::out_of_memory);

template <typename Take>
void describe(const std::exception_ptr& exception, Take take) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::bad_alloc& error) {
    take(kOutOfMemory, error.what());
  } catch (const Error& error) {
    take(error.code(), error.what());
  } catch (const std::exception& error) {
    take(static_cast<int>(Code::unknown), error.what());
  } catch (...) {
    take(static_cast<int>(Code::unknown), "warmpool: an unknown exception");
  }
}

}  // namespace

void Crossing::report_current_exception(Errors errors) noexcept {
  const std::exception_ptr exception = std::current_exception();
  if (innermost != nullptr) innermost->from_callback_ = exception;
  describe(exception,
           [&](int code, const char* message) { errors.report(errors.user, code, message); });
}

void Crossing::receive(void* user, int code, const char* message) noexcept {
  Crossing& crossing = *static_cast<Crossing*>(user);
  if (crossing.from_callback_) {
    describe(crossing.from_callback_, [&](int its_code, const char* its_message) {
      if (its_code == code && std::strcmp(its_message, message) == 0) {
        crossing.failure_ = crossing.from_callback_;
      }
    });
    if (crossing.failure_) return;
  }
  try {
    crossing.failure_ = code == kOutOfMemory ? std::make_exception_ptr(OutOfMemory(message))
                                             : std::make_exception_ptr(Error(code, message));
  } catch (...) {
    crossing.failure_ = std::current_exception();
  }
}

}  // namespace warmpool::owner
