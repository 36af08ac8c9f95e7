#include "order/context_wait.hpp"

#include <utility>

#include "base/log.hpp"
#include "base/units.hpp"
#include "driver/try_twice.hpp"
#include "order/wait_gate.hpp"
#include "order/witness.hpp"
#include "warmpool/error.hpp"

namespace warmpool {
namespace {

using driver::api;
using driver::try_twice;

CUresult free_behind_gate(CUdeviceptr block, int device) noexcept {
  const WaitGate::Closed closed(WaitGate::of_device(device));
  return api().mem_free(block);
}

// Set for good once a free has been seen not to wait. It guards no data.
constinit std::atomic<bool> frees_do_not_wait = false;

// A kernel's fault has ended all work in its context, so the wait counts as done. Another context's
// fault is not this pool's failure.
template <typename Wait>
void unless_faulted(Wait wait) {
  try {
    wait();
  } catch (const Error& error) {
    if (!driver::is_kernel_fault(static_cast<CUresult>(error.code()))) throw;
  }
}

// Waits for the current context without the spare block, by allocating a block and freeing it. If
// the device is full, the free of a pinned block waits just as well.
CUresult wait_without_stock(int device) noexcept {
  CUdeviceptr block = 0;
  CUresult result = api().mem_alloc(&block, kUnit);
  if (result == CUDA_SUCCESS) return try_twice([&] { return free_behind_gate(block, device); });
  void* pinned = nullptr;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) result = api().host_alloc(&pinned, kUnit, 0);
  if (result != CUDA_SUCCESS) return result;
  const WaitGate::Closed closed(WaitGate::of_device(device));
  return try_twice([&] { return api().host_free(pinned); });
}

}  // namespace

// `free` is meant to wait for the current context.
template <typename Free>
CUresult ContextWait::checked(Free free) const noexcept {
  std::optional<Witness> witness;
  if (!has_checked_ && !frees_do_not_wait) witness.emplace();
  const CUresult result = free();
  if (result != CUDA_SUCCESS) return result;
  const CUresult state = witness ? witness->state() : CUDA_ERROR_UNKNOWN;
  if (state == CUDA_SUCCESS) has_checked_ = true;
  if (state == CUDA_ERROR_NOT_READY && !frees_do_not_wait.exchange(true)) {
    log::write(LogLevel::warn,
               "this driver's cuMemFree does not wait for the device, so the pool calls "
               "cuCtxSynchronize, which ends a graph capture that is under way");
  }
  return frees_do_not_wait ? api().ctx_synchronize() : result;
}

void ContextWait::open() {
  const driver::Scope scope(context_.handle);
  for (CUdeviceptr block = 0; spare_.load() == 0;) {
    const CUresult result = api().mem_alloc(&block, kUnit);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return;
    driver::check(result, "allocate the block whose free waits for the device");
    if (neighbour_ == 0) {
      neighbour_ = block;
    } else {
      spare_ = block;
    }
  }
}

bool ContextWait::close() noexcept {
  const auto has_ended = [](CUresult result) {
    return result == CUDA_SUCCESS || driver::is_kernel_fault(result);
  };
  const CUdeviceptr spare = spare_.exchange(0);
  const CUdeviceptr neighbour = std::exchange(neighbour_, 0);
  bool idle = false;
  if (neighbour == 0)
    idle = has_ended(checked([&] { return wait_without_stock(context_.device); }));
  for (const CUdeviceptr block : {spare, neighbour}) {
    if (block == 0) continue;
    idle |= has_ended(checked([&] { return free_behind_gate(block, context_.device); }));
  }
  return idle;
}

void ContextWait::stock(CUdeviceptr block) noexcept {
  CUdeviceptr none = 0;
  if (spare_.compare_exchange_strong(none, block)) return;
  try_twice([&] { return free_behind_gate(block, context_.device); });
}

void ContextWait::wait() {
  const WaitLog::Count wait = log_->begin();
  wait_once();
  log_->end(wait);
  count_.fetch_add(1, std::memory_order_relaxed);
}

void ContextWait::wait_once() {
  const driver::Scope scope(context_.handle);
  if (const auto result = quick_wait_ != nullptr ? quick_wait_() : std::nullopt) {
    return driver::check(*result, "wait for the device");
  }
  CUdeviceptr block = spare_.exchange(0);
  const auto free = [&] {
    if (block == 0) return wait_without_stock(context_.device);
    const CUresult result = free_behind_gate(block, context_.device);
    if (result != CUDA_SUCCESS) stock(block);
    return result;
  };
  const CUresult result = checked(
      [&] { return times_ != nullptr ? times_->call(DriverCall::mem_free, free) : free(); });
  driver::check(result, "wait for the device");
  if (spare_.load() == 0 && api().mem_alloc(&block, kUnit) == CUDA_SUCCESS) stock(block);
}

void ContextWait::wait_for_current_sibling() const {
  CUcontext current = driver::current_context();
  if (current == nullptr || current == context_.handle) return;
  const CUdevice device = driver::device_of(current);
  if (device != context_.device) return;
  const driver::Scope relaxed(nullptr);
  driver::check(checked([&] { return wait_without_stock(device); }),
                "wait for the current context");
}

void ContextWait::wait_for_other_devices() const {
  for (int device = 0; device < driver::loaded()->devices; ++device) {
    if (device == context_.device || !driver::is_in_use(device)) continue;
    unless_faulted([&] { wait_for_foreign(driver::Retained(device).context.handle); });
  }
}

void ContextWait::wait_for_foreign(CUcontext context) const {
  unless_faulted([&] {
    const driver::Scope scope(context);
    const CUdevice device = driver::device_of(context);
    driver::check(checked([&] { return wait_without_stock(device); }), "wait for another context");
  });
}

}  // namespace warmpool
