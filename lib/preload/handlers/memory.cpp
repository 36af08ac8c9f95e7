#include "preload/captures.hpp"
#include "preload/driver_pools/keeper.hpp"
#include "preload/handlers/handlers.hpp"
#include "preload/quota/ledger.hpp"
#include "preload/report/observer.hpp"
#include "preload/report/served_calls.hpp"

namespace warmpool::preload {
namespace {

using served_calls::Timer;

// Whatever the driver would refuse goes to the driver, so that the error is its own.
bool may_serve(const void* result, std::size_t bytes) {
  return serving() && !has_stopped_pooling() && result != nullptr && bytes != 0 &&
         !captures::forbid_unsafe_calls();
}

CUresult unserved(CUresult result, MemoryKind kind, std::size_t bytes) {
  if (result == CUDA_SUCCESS && kind != MemoryKind::pinned && bytes != 0 && serving())
    service::note_unpooled();
  return noting_failure(result, bytes, std::nullopt, kind);
}

// `address` is asked only after a success.
template <typename GetAddress>
CUresult observed(const Passed& passed, observer::Asked asked, GetAddress address) {
  if (mode() != Mode::observe || asked.bytes == 0)
    return unserved(passed.result, asked.kind, asked.bytes);
  if (passed.result == CUDA_SUCCESS) observer::note_allocation(asked, address(), passed.time);
  if (passed.result == CUDA_ERROR_OUT_OF_MEMORY) observer::note_shortage(asked, passed.time);
  return passed.result;
}

template <typename Call>
CUresult pinned_allocation(void** pointer, std::size_t bytes, unsigned flags, Call call) {
  if (may_serve(pointer, bytes)) {
    const Timer timer;
    if (const auto answer = service::allocate_pinned(pointer, bytes, flags)) {
      return served(Kind::pinned_allocation, timer.allocated(MemoryKind::pinned, bytes, *answer));
    }
  }
  const bool write_combined = (flags & CU_MEMHOSTALLOC_WRITECOMBINED) != 0;
  return observed(pass(Kind::pinned_allocation, call), {MemoryKind::pinned, bytes, write_combined},
                  [&] { return number_of(*pointer); });
}

template <typename Serve>
service::Answer serve_waiting_free(CUdeviceptr address, Serve serve) {
  if (!serving()) return std::nullopt;
  if (captures::forbid_unsafe_calls()) {
    if (!service::block_around(address)) return std::nullopt;
    if (const auto refusal = captures::provoke_refusal()) return refusal;
  }
  const Timer timer;
  const service::Answer answer = serve();
  if (answer == CUDA_SUCCESS) timer.freed();
  return answer;
}

template <typename Call>
CUresult pass_free(Kind kind, CUdeviceptr address, Call call, CUstream stream = nullptr) {
  if (mode() != Mode::observe) return pass(kind, call).result;
  return observer::free(kind, address, stream, call);
}

Bytes pitched_bytes(Bytes width_bytes, Bytes height) {
  Bytes bytes = 0;
  return __builtin_mul_overflow(round_up(width_bytes, kUnit), height, &bytes) ? ~Bytes{0} : bytes;
}

template <typename Function, typename... Rest>
CUresult free_in_driver(Real<Function> real, CUdeviceptr address, Rest... rest) {
  const CUresult result =
      ledger::release({ledger::Sort::block, address}, [&] { return real.call(address, rest...); });
  driver_pools::after_free();
  return result;
}

}  // namespace

CUresult allocate_device(Real<PFN_cuMemAlloc_v3020> real, CUdeviceptr* address, std::size_t bytes) {
  if (may_serve(address, bytes)) {
    const Timer timer;
    if (const auto answer = service::allocate_device(address, bytes)) {
      return served(Kind::device_allocation, timer.allocated(MemoryKind::device, bytes, *answer));
    }
  }
  const Passed passed = pass(Kind::device_allocation, [&] {
    return ledger::allocate_block(
        address, [&] { return bytes; }, [&] { return retry(real, address, bytes); });
  });
  return observed(passed, {MemoryKind::device, bytes}, [&] { return *address; });
}

CUresult allocate_pitched(Real<PFN_cuMemAllocPitch_v3020> real, CUdeviceptr* address,
                          std::size_t* pitch, std::size_t width_bytes, std::size_t height,
                          unsigned element_bytes) {
  const bool plausible = pitch != nullptr && width_bytes != 0 && height != 0;
  if (plausible && may_serve(address, width_bytes)) {
    const Timer timer;
    if (const auto answer =
            service::allocate_pitched(address, pitch, width_bytes, height, element_bytes)) {
      return served(Kind::pitched_allocation,
                    timer.allocated(MemoryKind::device, width_bytes * height, *answer));
    }
  }
  const Passed passed = pass(Kind::pitched_allocation, [&] {
    return ledger::allocate_block(
        address, [&] { return pitched_bytes(width_bytes, height); },
        [&] { return retry(real, address, pitch, width_bytes, height, element_bytes); });
  });
  const Bytes bytes = plausible && passed.result == CUDA_SUCCESS
                          ? *pitch * height
                          : pitched_bytes(width_bytes, height);
  return observed(passed, {MemoryKind::device, bytes}, [&] { return *address; });
}

CUresult allocate_pinned(Real<PFN_cuMemAllocHost_v3020> real, void** pointer, std::size_t bytes) {
  return pinned_allocation(pointer, bytes, 0, [&] { return retry(real, pointer, bytes); });
}

CUresult allocate_pinned(Real<PFN_cuMemHostAlloc_v2020> real, void** pointer, std::size_t bytes,
                         unsigned flags) {
  return pinned_allocation(pointer, bytes, flags,
                           [&] { return retry(real, pointer, bytes, flags); });
}

// A block that begins attached to the host is left to the driver.
CUresult allocate_managed(Real<PFN_cuMemAllocManaged_v6000> real, CUdeviceptr* address,
                          std::size_t bytes, unsigned flags) {
  if (flags == CU_MEM_ATTACH_GLOBAL && may_serve(address, bytes)) {
    const Timer timer;
    if (const auto answer = service::allocate_managed(address, bytes)) {
      if (!process_settings().managed_limit) service::note_unpooled();
      return served(Kind::managed_allocation, timer.allocated(MemoryKind::managed, bytes, *answer));
    }
  }
  const Passed passed = pass(Kind::managed_allocation, [&] {
    return ledger::allocate_block(
        address, [&] { return process_settings().managed_limit ? 0 : bytes; },
        [&] { return retry(real, address, bytes, flags); });
  });
  if (flags != CU_MEM_ATTACH_GLOBAL) return unserved(passed.result, MemoryKind::managed, bytes);
  return observed(passed, {MemoryKind::managed, bytes}, [&] { return *address; });
}

// Programs free null to start CUDA, so that is not counted as a free.
CUresult free_device(Real<PFN_cuMemFree_v3020> real, CUdeviceptr address) {
  if (address == 0) return real.call(address);
  const auto answer = serve_waiting_free(address, [&] { return service::free_device(address); });
  if (answer) return served(Kind::device_free, *answer);
  return pass_free(Kind::device_free, address, [&] { return free_in_driver(real, address); });
}

CUresult free_pinned(Real<PFN_cuMemFreeHost_v2000> real, void* pointer) {
  if (pointer == nullptr) return real.call(pointer);
  const CUdeviceptr address = number_of(pointer);
  const auto answer = serve_waiting_free(address, [&] { return service::free_pinned(pointer); });
  if (answer) return served(Kind::pinned_free, *answer);
  return pass_free(Kind::pinned_free, address, [&] { return real.call(pointer); });
}

// A capture can free only what a graph allocated, so the driver refuses a pooled block there.
CUresult free_device_async(Real<PFN_cuMemFreeAsync_v11020> real, CUdeviceptr address,
                           CUstream stream) {
  if (address == 0) return real.call(address, stream);
  if (serving() && !(captures::any() && captures::is_capturing(real.stream(stream)))) {
    if (const auto answer = service::free_device_async(address, real.stream(stream))) {
      return served(Kind::async_free, *answer);
    }
  }
  return pass_free(
      Kind::async_free, address, [&] { return free_in_driver(real, address, stream); },
      real.stream(stream));
}

}  // namespace warmpool::preload
