#pragma once

#include <array>
#include <atomic>

#include "base/stopwatch.hpp"
#include "record/nvtx.hpp"

namespace warmpool {

// The calls by which an arena takes and gives back memory.
enum class DriverCall : std::size_t {
  mem_create,
  mem_map,
  mem_set_access,
  mem_unmap,
  mem_release,
  mem_alloc,
  mem_free,
  mem_free_async,
  host_register,
  host_unregister,
  host_alloc,
  host_free,
  mem_alloc_managed,
};

class DriverTimes {
 public:
  static constexpr std::array kNames = {
      "cuMemCreate",         "cuMemMap",       "cuMemSetAccess",
      "cuMemUnmap",          "cuMemRelease",   "cuMemAlloc",
      "cuMemFree",           "cuMemFreeAsync", "cuMemHostRegister",
      "cuMemHostUnregister", "cuMemHostAlloc", "cuMemFreeHost",
      "cuMemAllocManaged"};

  // Relaxed: they guard no data.
  struct Count {
    std::atomic<std::uint64_t> calls = 0;
    std::atomic<std::uint64_t> nanoseconds = 0;
  };

  template <typename Function, typename... Arguments>
  auto call(DriverCall which, Function function, Arguments... arguments) noexcept {
    const auto index = static_cast<std::size_t>(which);
    const nvtx::Range range(kNames[index]);
    const Stopwatch stopwatch;
    const auto result = function(arguments...);
    counts_[index].nanoseconds.fetch_add(stopwatch.nanoseconds(), std::memory_order_relaxed);
    counts_[index].calls.fetch_add(1, std::memory_order_relaxed);
    return result;
  }

  // In the order of `kNames`.
  [[nodiscard]] const Count& operator[](std::size_t index) const { return counts_[index]; }

 private:
  std::array<Count, kNames.size()> counts_;
};

}  // namespace warmpool
