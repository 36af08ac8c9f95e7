#pragma once

#include "base/units.hpp"
#include "driver/context.hpp"

namespace warmpool {

// Whose physical memory a kind of memory takes.
enum class Home { device, host, both };

Bytes total_bytes(Home home, const driver::Context& context) noexcept;

// Asks the driver or the system.
Bytes free_bytes(Home home, const driver::Context& context);

}  // namespace warmpool
