// 2-D and 3-D copies between the host and linear device memory. Each row is one piece of work.
#include <climits>

#include "sim/calls/captures.hpp"
#include "sim/calls/streams.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/host_ranges.hpp"
#include "sim/machine/progress.hpp"
#include "sim/machine/regions.hpp"

namespace warmpool::sim {
namespace {

struct PitchedEnd {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  std::size_t x, y, z, pitch, height;

  [[nodiscard]] CUdeviceptr row(std::size_t index, std::size_t layer) const {
    const CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? address_of(host) : device;
    return base + ((z + layer) * height + y + index) * pitch + x;
  }
  [[nodiscard]] bool is_on_device() const {
    return type == CU_MEMORYTYPE_DEVICE ||
           (type == CU_MEMORYTYPE_UNIFIED && region_at(row(0, 0)) != nullptr);
  }
};

void submit_rows(Stream& stream, const CUDA_MEMCPY3D& copy) {
  const PitchedEnd source{copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcXInBytes,
                          copy.srcY,          copy.srcZ,    copy.srcPitch,  copy.srcHeight};
  const PitchedEnd target{copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstXInBytes,
                          copy.dstY,          copy.dstZ,    copy.dstPitch,  copy.dstHeight};
  const std::size_t width = copy.WidthInBytes;
  if (width == 0 || copy.Height == 0 || copy.Depth == 0) return;
  for (const PitchedEnd& end : {source, target}) {
    require(end.type != CU_MEMORYTYPE_ARRAY, CUDA_ERROR_NOT_SUPPORTED);
    require(end.x + width <= end.pitch && end.pitch <= INT_MAX);
    require(copy.Depth == 1 || end.y + copy.Height <= end.height);
  }
  const bool to_device = target.is_on_device();
  require(to_device != source.is_on_device(), CUDA_ERROR_NOT_SUPPORTED);
  const PitchedEnd& device = to_device ? target : source;
  const CUdeviceptr first = device.row(0, 0);
  const CUdeviceptr last = device.row(copy.Height - 1, copy.Depth - 1);
  require(for_each_region(first, last + width - first, [](auto&&...) {}));

  for (std::size_t layer = 0; layer < copy.Depth; ++layer) {
    for (std::size_t row = 0; row < copy.Height; ++row) {
      const CUdeviceptr from = source.row(row, layer);
      const CUdeviceptr to = target.row(row, layer);
      submit(stream,
             to_device ? Work{.bytes = width, .target = to, .host_source = to_handle<void*>(from)}
                       : Work{.bytes = width, .source = from, .host_target = to_handle<void*>(to)});
    }
  }
}

CUDA_MEMCPY3D in_three_dimensions(const CUDA_MEMCPY3D& copy) { return copy; }

CUDA_MEMCPY3D in_three_dimensions(const CUDA_MEMCPY2D& flat) {
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = flat.srcMemoryType;
  copy.srcHost = flat.srcHost;
  copy.srcDevice = flat.srcDevice;
  copy.srcXInBytes = flat.srcXInBytes;
  copy.srcY = flat.srcY;
  copy.srcPitch = flat.srcPitch;
  copy.dstMemoryType = flat.dstMemoryType;
  copy.dstHost = flat.dstHost;
  copy.dstDevice = flat.dstDevice;
  copy.dstXInBytes = flat.dstXInBytes;
  copy.dstY = flat.dstY;
  copy.dstPitch = flat.dstPitch;
  copy.WidthInBytes = flat.WidthInBytes;
  copy.Height = flat.Height;
  copy.Depth = 1;
  return copy;
}

template <class Description>
CUresult queue_rows(Call call, const Description* copy, CUstream handle) {
  return locked_call(call, [&] {
    Stream& stream = stream_for_work(handle);
    require(copy != nullptr);
    submit_rows(stream, in_three_dimensions(*copy));
  });
}

template <class Description>
CUresult queue_rows_and_wait(Call call, const Description* copy, CUstream handle) {
  return locked_call(call, [&] {
    Stream& stream = stream_for_work(handle);
    forbid_capture_on(stream);
    require(copy != nullptr);
    submit_rows(stream, in_three_dimensions(*copy));
    wait(stream.clock, *stream.context.get());
  });
}

}  // namespace

WARMPOOL_SIM_API CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) {
  return queue_rows_and_wait("cuMemcpy2D", copy, CU_STREAM_LEGACY);
}

WARMPOOL_SIM_API CUresult cuMemcpy2D_v2_ptds(const CUDA_MEMCPY2D* copy) {
  return queue_rows_and_wait("cuMemcpy2D", copy, CU_STREAM_PER_THREAD);
}

WARMPOOL_SIM_API CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* copy) {
  return queue_rows_and_wait("cuMemcpy2DUnaligned", copy, CU_STREAM_LEGACY);
}

WARMPOOL_SIM_API CUresult cuMemcpy2DUnaligned_v2_ptds(const CUDA_MEMCPY2D* copy) {
  return queue_rows_and_wait("cuMemcpy2DUnaligned", copy, CU_STREAM_PER_THREAD);
}

WARMPOOL_SIM_API CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) {
  return queue_rows("cuMemcpy2DAsync", copy, stream);
}

WARMPOOL_SIM_API CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D* copy) {
  return queue_rows_and_wait("cuMemcpy3D", copy, CU_STREAM_LEGACY);
}

WARMPOOL_SIM_API CUresult cuMemcpy3D_v2_ptds(const CUDA_MEMCPY3D* copy) {
  return queue_rows_and_wait("cuMemcpy3D", copy, CU_STREAM_PER_THREAD);
}

WARMPOOL_SIM_API CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* copy, CUstream stream) {
  return queue_rows("cuMemcpy3DAsync", copy, stream);
}

}  // namespace warmpool::sim
