#include <array>

#include "sim/calls/api.hpp"
#include "sim/calls/calls.hpp"

namespace warmpool::sim {
namespace {

struct ErrorText {
  CUresult error;
  const char* name;
  const char* description;
};

#define DESCRIBE(error, description) \
  ErrorText { error, #error, description }
constexpr std::array kErrorTexts{
    DESCRIBE(CUDA_SUCCESS, "no error"),
    DESCRIBE(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    DESCRIBE(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    DESCRIBE(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    DESCRIBE(CUDA_ERROR_DEINITIALIZED, "driver shutting down"),
    DESCRIBE(CUDA_ERROR_STUB_LIBRARY, "the driver is a stub library"),
    DESCRIBE(CUDA_ERROR_DEVICE_UNAVAILABLE, "the device is busy or unavailable"),
    DESCRIBE(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    DESCRIBE(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    DESCRIBE(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    DESCRIBE(CUDA_ERROR_MAP_FAILED, "mapping failed"),
    DESCRIBE(CUDA_ERROR_UNMAP_FAILED, "unmapping failed"),
    DESCRIBE(CUDA_ERROR_ECC_UNCORRECTABLE, "uncorrectable ECC error encountered"),
    DESCRIBE(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "peer access is not supported"),
    DESCRIBE(CUDA_ERROR_OPERATING_SYSTEM, "an OS call failed"),
    DESCRIBE(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_STATE, "not possible in the present state"),
    DESCRIBE(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    DESCRIBE(CUDA_ERROR_NOT_READY, "device not ready"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    DESCRIBE(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is already enabled"),
    DESCRIBE(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "peer access has not been enabled"),
    DESCRIBE(CUDA_ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"),
    DESCRIBE(CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    DESCRIBE(CUDA_ERROR_NOT_PERMITTED, "operation not permitted"),
    DESCRIBE(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
    DESCRIBE(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the driver's parts do not match"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error broke the capture"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures would merge"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "the capture has unjoined work"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a capture would wait for other work"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would join a capture"),
    DESCRIBE(CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture"),
    DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"),
    DESCRIBE(CUDA_ERROR_UNKNOWN, "unknown error"),
};
#undef DESCRIBE

CUresult look_up(CUresult error, const char* ErrorText::*field, const char** text) {
  required(text) = nullptr;
  for (const ErrorText& each : kErrorTexts) {
    if (each.error == error) *text = each.*field;
  }
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

WARMPOOL_SIM_API CUresult cuGetErrorName(CUresult error, const char** text) {
  return lock_free_call("cuGetErrorName", [&] { return look_up(error, &ErrorText::name, text); });
}

WARMPOOL_SIM_API CUresult cuGetErrorString(CUresult error, const char** text) {
  return lock_free_call("cuGetErrorString",
                        [&] { return look_up(error, &ErrorText::description, text); });
}

}  // namespace warmpool::sim
