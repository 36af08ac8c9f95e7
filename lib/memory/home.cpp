#include "memory/home.hpp"

#include "memory/host.hpp"

namespace warmpool {

Bytes total_bytes(Home home, const driver::Context& context) noexcept {
  return (home != Home::host ? context.device_bytes : 0) +
         (home != Home::device ? host::total_bytes() : 0);
}

Bytes free_bytes(Home home, const driver::Context& context) {
  Bytes on_device = 0;
  if (home != Home::host) {
    const driver::Scope scope(context.handle);
    Bytes total = 0;
    driver::check(driver::api().mem_get_info(&on_device, &total), "read the device's free memory");
  }
  return on_device + (home != Home::device ? host::available_bytes() : 0);
}

}  // namespace warmpool
