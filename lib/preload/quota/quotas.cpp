#include "preload/quota/quotas.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "api/c/errors.hpp"
#include "preload/captures.hpp"
#include "preload/driver_pools/calls.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/quota/driver_memory.hpp"
#include "preload/service/service.hpp"

namespace warmpool::preload::quota {
namespace {

// Each is stored once, loaded with acquire, and never destroyed.
constinit std::array<std::atomic<Quota*>, driver_pools::kMostDevices> quotas{};

// cuMemCreate needs no context, so no hook may have loaded the library's table of calls yet.
// Loading starts CUDA, which is left to the program.
bool load_calls_if_started() noexcept {
  if (driver::loaded() != nullptr) return true;
  CUcontext context = nullptr;
  return real_driver().ctx_get_current(&context) == CUDA_SUCCESS &&
         code_of(LogLevel::info, [] { driver::load(process_settings().driver); }) == 0;
}

}  // namespace

constinit std::atomic<bool> is_set = false;

Quota* of(int device) noexcept {
  const std::optional<Amount>& limit = process_settings().limit;
  if (!limit || device < 0 || device >= driver_pools::kMostDevices) return nullptr;
  std::atomic<Quota*>& place = quotas[static_cast<std::size_t>(device)];
  Quota* known = place.load(std::memory_order_acquire);
  if (known != nullptr) return known;
  Bytes total = 0;
  if (!load_calls_if_started() || driver::api().device_total_mem(&total, device) != CUDA_SUCCESS)
    return nullptr;
  auto made = std::make_unique<Quota>(limit->bytes_of(total));
  return place.compare_exchange_strong(known, made.get()) ? made.release() : known;
}

Bytes total_as_told(Bytes total) noexcept {
  if (!is_set.load(std::memory_order_relaxed)) return total;
  return std::min(total, process_settings().limit.value_or(total).bytes_of(total));
}

// A kernel may be waiting for this thread, so what needs a wait goes last.
bool make_room_for(int device, Bytes bytes) noexcept {
  const Quota* quota = of(device);
  if (quota == nullptr || bytes > quota->limit()) return false;
  const auto fits = [&] {
    driver_memory::recount(device);
    return quota->has_room_for(bytes);
  };
  if (fits()) return true;
  const bool has_unused = driver_memory::trim(device);
  for (int tries = 0; tries < 2 * kMostTries; ++tries) {
    if (fits()) return true;
    if (!service::make_room()) break;
  }
  if (has_unused && !fits() && captures::wait_unless_any()) driver_memory::trim(device);
  return fits();
}

}  // namespace warmpool::preload::quota
