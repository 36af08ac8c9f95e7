#pragma once

#include <atomic>
#include <optional>

#include "driver/context.hpp"
#include "order/wait_log.hpp"
#include "record/driver_times.hpp"

namespace warmpool {

// Waits for all work in a context, that of destroyed streams too.
//
// cuCtxSynchronize would break any capture under way, even in relaxed mode. Freeing a driver
// allocation waits just as well and breaks none. A permanent neighbour keeps the driver from
// unmapping the spare block's page each time, which would cost thirty times as much.
//
// CUDA does not promise that a free waits. So the first wait has a `Witness`, and on a driver that
// fails that test every wait goes on to cuCtxSynchronize.
class ContextWait {
 public:
  // A wait for the current context that does not hold up other threads as a free does. It gives
  // nothing where it cannot be used.
  using QuickWait = std::optional<CUresult> (*)() noexcept;

  explicit ContextWait(const driver::Context& context, DriverTimes* times = nullptr,
                       QuickWait quick_wait = nullptr)
      : context_(context), times_(times), quick_wait_(quick_wait), log_(WaitLog::of(context)) {}

  void open();
  // Only for a context that is still alive. Waits a last time; true if no work is running any more.
  bool close() noexcept;

  // Call it with no lock held.
  void wait();

  // Waits for the current context too, if that is another one on the same device.
  void wait_for_current_sibling() const;

  // Waits for the other devices that the process uses, for memory that all of them can reach.
  void wait_for_other_devices() const;
  void wait_for_foreign(CUcontext context) const;

  [[nodiscard]] std::uint64_t count() const noexcept {
    return count_.load(std::memory_order_relaxed);
  }

 private:
  template <typename Free>
  CUresult checked(Free free) const noexcept;
  void wait_once();
  void stock(CUdeviceptr block) noexcept;

  const driver::Context& context_;
  DriverTimes* times_;
  const QuickWait quick_wait_;
  const std::shared_ptr<WaitLog> log_;
  CUdeviceptr neighbour_ = 0;
  // The block that the next wait frees, kept so that a wait need not allocate first. Whoever
  // exchanges it owns it.
  std::atomic<CUdeviceptr> spare_ = 0;
  mutable std::atomic<bool> has_checked_ = false;  // It guards no data.
  std::atomic<std::uint64_t> count_ = 0;           // Relaxed: it guards no data.
};

}  // namespace warmpool
