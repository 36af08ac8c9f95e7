#include "base/log.hpp"
#include "warmpool/error.hpp"

void warmpool::detail::log_current_exception() noexcept {
  log::write_current_exception(LogLevel::warn);
}
