#pragma once

#include <optional>
#include <string>

#include "driver/context.hpp"
#include "warmpool/settings.hpp"

namespace warmpool {

struct BackingChoice {
  Backing backing = Backing::whole;  // Never `automatic`.
  std::string reason;                // For the log and `warmpool doctor`; it follows "because".
};

// The backing that a pool of device memory should try. `transport` is from `find_transport`.
BackingChoice choose_backing(const Settings& settings, const driver::Context& context,
                             const std::optional<std::string>& transport);

}  // namespace warmpool
