// The tracker's calls, on PyTorch's streams and devices.
#pragma once

#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include <atomic>
#include <cstdio>

#include "block_tracker.hpp"
#include "bridge.hpp"

namespace warmpool::python {

// Whether PyTorch did not create the stream, and so may not keep it. Such a stream's id is its
// handle.
inline bool is_external(c10::cuda::CUDAStream stream) {
  return stream.id() != 0 && stream.id() == reinterpret_cast<c10::StreamId>(stream.stream());
}

// Also true from a capture's failure until its end.
inline bool is_capturing(cudaStream_t stream) {
  if (stream == nullptr) return false;
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  if (cudaStreamIsCapturing(stream, &status) != cudaSuccess) static_cast<void>(cudaGetLastError());
  return status != cudaStreamCaptureStatusNone;
}

// Makes `device` current if `stream` is the default stream, whose handle means another stream on
// each device. Unlike PyTorch's guard this does not throw, since tensors are still freed when CUDA
// has shut down.
class OnDevice {
 public:
  OnDevice(int device, cudaStream_t stream) noexcept {
    int current = -1;
    if (stream != nullptr || c10::cuda::device_count() < 2) return;
    if (cudaGetDevice(&current) != cudaSuccess || current == device) return;
    if (cudaSetDevice(device) == cudaSuccess) before_ = current;
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

  ~OnDevice() {
    if (before_ < 0) return;
    try {
      // cudaSetDevice would create a context on a device that has none.
      static_cast<void>(c10::cuda::MaybeSetDevice(static_cast<c10::DeviceIndex>(before_)));
    } catch (const c10::Error&) {  // CUDA has shut down, so no device is current.
    }
  }

 private:
  int before_ = -1;
};

class DeviceRuntime : public Runtime {
 public:
  explicit DeviceRuntime(const Bridge& bridge) : bridge_(bridge) {}

  cudaStream_t current_stream(int device) override {
    return c10::cuda::getCurrentCUDAStream(static_cast<c10::DeviceIndex>(device)).stream();
  }

  bool is_capturing(cudaStream_t stream) override { return python::is_capturing(stream); }

  std::uint64_t id_of(cudaStream_t stream) override { return bridge_.stream_id(stream); }

  void record_use(const Block& block, cudaStream_t stream) override {
    report(bridge_.record_use(block.device, block.data, stream));
  }

  void free_in_order(const Block& block) override {
    const OnDevice scope(block.device, block.stream);
    report(bridge_.deallocate(block.device, block.data, block.stream));
  }

  void free_without_handle(const Block& block) override {
    report(bridge_.deallocate_on_own_stream(block.device, block.data));
  }

  void free_behind_all(const Block& block) override {
    report(bridge_.deallocate_behind_all(block.device, block.data, false));
  }

 protected:
  // A destructor cannot throw, and after a kernel's fault every free fails in the same way.
  void report(int code) {
    if (code != 0 && !reported_.exchange(true)) std::fprintf(stderr, "%s\n", bridge_.last_error());
  }

  const Bridge& bridge_;

 private:
  std::atomic<bool> reported_ = false;
};

// A pinned block has no stream of its own. The pool knows each stream that has used it.
class PinnedRuntime final : public DeviceRuntime {
 public:
  using DeviceRuntime::DeviceRuntime;

  cudaStream_t current_stream(int /*device*/) override {
    return c10::cuda::getCurrentCUDAStream().stream();
  }

  void free_in_order(const Block& block) override {
    report(bridge_.deallocate_pinned(block.device, block.data));
  }

  void free_behind_all(const Block& block) override {
    report(bridge_.deallocate_behind_all(block.device, block.data, true));
  }
};

}  // namespace warmpool::python
