// Fills and copies. Each comes in three forms: on the legacy stream, on the per-thread stream, and
// on a stream of the caller's.
#include <cstring>

#include "sim/calls/captures.hpp"
#include "sim/calls/streams.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/progress.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {
namespace {

// Empty if the arguments are wrong.
using Request = std::optional<Work>;

Request fill8(CUdeviceptr target, unsigned char value, std::size_t count) {
  Pattern pattern;
  pattern.fill(std::byte{value});
  return Work{.bytes = count, .target = target, .pattern = pattern};
}

Request fill32(CUdeviceptr target, unsigned value, std::size_t count) {
  if (target % sizeof value != 0 || count > SIZE_MAX / sizeof value) return std::nullopt;
  Pattern pattern;
  std::memcpy(pattern.data(), &value, sizeof value);
  return Work{.bytes = count * sizeof value, .target = target, .pattern = pattern};
}

Request to_device(CUdeviceptr target, const void* source, std::size_t bytes) {
  if (source == nullptr && bytes > 0) return std::nullopt;
  return Work{.bytes = bytes, .target = target, .host_source = source};
}

Request to_host(void* target, CUdeviceptr source, std::size_t bytes) {
  if (target == nullptr && bytes > 0) return std::nullopt;
  return Work{.bytes = bytes, .source = source, .host_target = target};
}

Request on_device(CUdeviceptr target, CUdeviceptr source, std::size_t bytes) {
  return Work{.bytes = bytes, .target = target, .source = source};
}

CUresult queue(Call call, CUstream handle, const Request& request) {
  return locked_call(call, [&] {
    Stream& stream = stream_for_work(handle);
    require(request.has_value());
    if (request->bytes > 0) submit(stream, *request);
  });
}

// Of the calls without a stream, only those that touch host memory wait.
CUresult queue_and_wait(Call call, CUstream handle, const Request& request) {
  return locked_call(call, [&] {
    Stream& stream = stream_for_work(handle);
    forbid_capture_on(stream);
    require(request.has_value());
    if (request->bytes == 0) return;
    submit(stream, *request);
    wait(stream.clock, *stream.context.get());
  });
}

}  // namespace

WARMPOOL_SIM_API CUresult cuMemsetD8_v2(CUdeviceptr target, unsigned char value,
                                        std::size_t count) {
  return queue("cuMemsetD8", CU_STREAM_LEGACY, fill8(target, value, count));
}

WARMPOOL_SIM_API CUresult cuMemsetD8_v2_ptds(CUdeviceptr target, unsigned char value,
                                             std::size_t count) {
  return queue("cuMemsetD8", CU_STREAM_PER_THREAD, fill8(target, value, count));
}

WARMPOOL_SIM_API CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value,
                                          std::size_t count, CUstream stream) {
  return queue("cuMemsetD8Async", stream, fill8(target, value, count));
}

WARMPOOL_SIM_API CUresult cuMemsetD32_v2(CUdeviceptr target, unsigned value, std::size_t count) {
  return queue("cuMemsetD32", CU_STREAM_LEGACY, fill32(target, value, count));
}

WARMPOOL_SIM_API CUresult cuMemsetD32_v2_ptds(CUdeviceptr target, unsigned value,
                                              std::size_t count) {
  return queue("cuMemsetD32", CU_STREAM_PER_THREAD, fill32(target, value, count));
}

WARMPOOL_SIM_API CUresult cuMemsetD32Async(CUdeviceptr target, unsigned value, std::size_t count,
                                           CUstream stream) {
  return queue("cuMemsetD32Async", stream, fill32(target, value, count));
}

WARMPOOL_SIM_API CUresult cuMemcpyHtoD_v2(CUdeviceptr target, const void* source,
                                          std::size_t bytes) {
  return queue_and_wait("cuMemcpyHtoD", CU_STREAM_LEGACY, to_device(target, source, bytes));
}

WARMPOOL_SIM_API CUresult cuMemcpyHtoD_v2_ptds(CUdeviceptr target, const void* source,
                                               std::size_t bytes) {
  return queue_and_wait("cuMemcpyHtoD", CU_STREAM_PER_THREAD, to_device(target, source, bytes));
}

WARMPOOL_SIM_API CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void* source,
                                               std::size_t bytes, CUstream stream) {
  return queue("cuMemcpyHtoDAsync", stream, to_device(target, source, bytes));
}

WARMPOOL_SIM_API CUresult cuMemcpyDtoH_v2(void* target, CUdeviceptr source, std::size_t bytes) {
  return queue_and_wait("cuMemcpyDtoH", CU_STREAM_LEGACY, to_host(target, source, bytes));
}

WARMPOOL_SIM_API CUresult cuMemcpyDtoH_v2_ptds(void* target, CUdeviceptr source,
                                               std::size_t bytes) {
  return queue_and_wait("cuMemcpyDtoH", CU_STREAM_PER_THREAD, to_host(target, source, bytes));
}

WARMPOOL_SIM_API CUresult cuMemcpyDtoHAsync_v2(void* target, CUdeviceptr source, std::size_t bytes,
                                               CUstream stream) {
  return queue("cuMemcpyDtoHAsync", stream, to_host(target, source, bytes));
}

WARMPOOL_SIM_API CUresult cuMemcpyDtoD_v2(CUdeviceptr target, CUdeviceptr source,
                                          std::size_t bytes) {
  return queue("cuMemcpyDtoD", CU_STREAM_LEGACY, on_device(target, source, bytes));
}

WARMPOOL_SIM_API CUresult cuMemcpyDtoD_v2_ptds(CUdeviceptr target, CUdeviceptr source,
                                               std::size_t bytes) {
  return queue("cuMemcpyDtoD", CU_STREAM_PER_THREAD, on_device(target, source, bytes));
}

WARMPOOL_SIM_API CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr target, CUdeviceptr source,
                                               std::size_t bytes, CUstream stream) {
  return queue("cuMemcpyDtoDAsync", stream, on_device(target, source, bytes));
}

}  // namespace warmpool::sim
