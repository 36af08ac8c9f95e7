#include "api/c/errors.hpp"

#include <pthread.h>

#include <cstdlib>
#include <cstring>
#include <optional>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "warmpool/error.hpp"
#include "warmpool/warmpool.h"

namespace warmpool {
namespace {

// The text is on the heap: this library's thread-local storage comes from the loader's small static
// reserve. It is kept under a pthread key, since C callers report errors from thread destructors
// too.
// There is no key, and so no message, in a process that has used up its keys.
const std::optional<pthread_key_t>& message_key() {
  static const std::optional<pthread_key_t> key = [] {
    pthread_key_t made{};
    return pthread_key_create(&made, std::free) == 0 ? std::optional(made) : std::nullopt;
  }();
  return key;
}

}  // namespace

int remember(int code, const char* message) noexcept {
  if (const std::optional<pthread_key_t> key = message_key()) {
    std::free(pthread_getspecific(*key));
    pthread_setspecific(*key, strdup(message));
  }
  return code;
}

int code_of_current_exception(LogLevel level) noexcept {
  try {
    throw;
  } catch (const std::bad_alloc& error) {
    log::write(LogLevel::info, error.what());
    return remember(static_cast<int>(Code::out_of_memory), error.what());
  } catch (const Error& error) {
    log::write(level, error.what());
    return remember(error.code(), error.what());
  } catch (const std::exception& error) {
    log::write(level, error.what());
    return remember(static_cast<int>(Code::unknown), error.what());
  } catch (...) {
    return remember(static_cast<int>(Code::unknown), "warmpool: an unknown exception");
  }
}

void refuse_null_argument() { fail(Code::invalid_value, "a pointer argument is null"); }

}  // namespace warmpool

const char* warmpool_last_error(void) {
  const std::optional<pthread_key_t> key = warmpool::message_key();
  const auto* message = key ? static_cast<const char*>(pthread_getspecific(*key)) : nullptr;
  return message != nullptr ? message : "";
}
