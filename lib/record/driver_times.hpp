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

// What one thread has spent in those calls. Two readings tell what a call of the pool has caused.
struct DriverWork {
  std::uint64_t allocations = 0;  // Of pages, whole blocks or slabs.
  std::uint64_t allocation_nanoseconds = 0;
  std::uint64_t nanoseconds = 0;  // Of all the calls.

  [[nodiscard]] DriverWork since(const DriverWork& earlier) const noexcept {
    return {allocations - earlier.allocations,
            allocation_nanoseconds - earlier.allocation_nanoseconds,
            nanoseconds - earlier.nanoseconds};
  }

  void add(DriverCall call, std::uint64_t took) noexcept {
    using enum DriverCall;
    nanoseconds += took;
    if (call == mem_create || call == mem_alloc || call == host_register || call == host_alloc ||
        call == mem_alloc_managed) {
      ++allocations;
      allocation_nanoseconds += took;
    }
  }
};

inline thread_local constinit DriverWork own_driver_work;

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
    const std::uint64_t took = stopwatch.nanoseconds();
    own_driver_work.add(which, took);
    counts_[index].nanoseconds.fetch_add(took, std::memory_order_relaxed);
    counts_[index].calls.fetch_add(1, std::memory_order_relaxed);
    return result;
  }

  // In the order of `kNames`.
  [[nodiscard]] const Count& operator[](std::size_t index) const { return counts_[index]; }

  // Counts an allocation of the program's, if serving it took new memory from the driver.
  void note_growth(const DriverWork& work) noexcept {
    if (work.allocations == 0) return;
    growths_.nanoseconds.fetch_add(work.nanoseconds, std::memory_order_relaxed);
    growths_.calls.fetch_add(1, std::memory_order_relaxed);
  }
  [[nodiscard]] const Count& growths() const noexcept { return growths_; }

 private:
  std::array<Count, kNames.size()> counts_;
  Count growths_;
};

}  // namespace warmpool
