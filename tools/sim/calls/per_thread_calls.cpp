// The twins of the stream calls, for code compiled with a per-thread default stream.
#include "sim/calls/api.hpp"

namespace warmpool::sim {
namespace {

CUstream per_thread(CUstream stream) { return stream == nullptr ? CU_STREAM_PER_THREAD : stream; }

}  // namespace

WARMPOOL_SIM_API CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream) {
  return cuMemFreeAsync(address, per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuMemPrefetchAsync_ptsz(CUdeviceptr address, std::size_t bytes,
                                                  CUdevice device, CUstream stream) {
  return cuMemPrefetchAsync(address, bytes, device, per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuStreamAttachMemAsync_ptsz(CUstream stream, CUdeviceptr address,
                                                      std::size_t bytes, unsigned flags) {
  return cuStreamAttachMemAsync(per_thread(stream), address, bytes, flags);
}

WARMPOOL_SIM_API CUresult cuMemsetD8Async_ptsz(CUdeviceptr target, unsigned char value,
                                               std::size_t count, CUstream stream) {
  return cuMemsetD8Async(target, value, count, per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuMemsetD32Async_ptsz(CUdeviceptr target, unsigned value,
                                                std::size_t count, CUstream stream) {
  return cuMemsetD32Async(target, value, count, per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuMemcpyHtoDAsync_v2_ptsz(CUdeviceptr target, const void* source,
                                                    std::size_t bytes, CUstream stream) {
  return cuMemcpyHtoDAsync_v2(target, source, bytes, per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuMemcpyDtoHAsync_v2_ptsz(void* target, CUdeviceptr source,
                                                    std::size_t bytes, CUstream stream) {
  return cuMemcpyDtoHAsync_v2(target, source, bytes, per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuMemcpyDtoDAsync_v2_ptsz(CUdeviceptr target, CUdeviceptr source,
                                                    std::size_t bytes, CUstream stream) {
  return cuMemcpyDtoDAsync_v2(target, source, bytes, per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuStreamGetId_ptsz(CUstream stream, unsigned long long* id) {
  return cuStreamGetId(per_thread(stream), id);
}

WARMPOOL_SIM_API CUresult cuStreamGetCtx_ptsz(CUstream stream, CUcontext* context) {
  return cuStreamGetCtx(per_thread(stream), context);
}

WARMPOOL_SIM_API CUresult cuStreamIsCapturing_ptsz(CUstream stream, CUstreamCaptureStatus* status) {
  return cuStreamIsCapturing(per_thread(stream), status);
}

WARMPOOL_SIM_API CUresult cuStreamQuery_ptsz(CUstream stream) {
  return cuStreamQuery(per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuStreamSynchronize_ptsz(CUstream stream) {
  return cuStreamSynchronize(per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuStreamWaitEvent_ptsz(CUstream stream, CUevent event, unsigned flags) {
  return cuStreamWaitEvent(per_thread(stream), event, flags);
}

WARMPOOL_SIM_API CUresult cuStreamBeginCapture_v2_ptsz(CUstream stream, CUstreamCaptureMode mode) {
  return cuStreamBeginCapture_v2(per_thread(stream), mode);
}

WARMPOOL_SIM_API CUresult cuStreamEndCapture_ptsz(CUstream stream, CUgraph* graph) {
  return cuStreamEndCapture(per_thread(stream), graph);
}

WARMPOOL_SIM_API CUresult cuEventRecord_ptsz(CUevent event, CUstream stream) {
  return cuEventRecord(event, per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuGraphLaunch_ptsz(CUgraphExec executable, CUstream stream) {
  return cuGraphLaunch(executable, per_thread(stream));
}

WARMPOOL_SIM_API CUresult cuStreamGetCaptureInfo_v2_ptsz(CUstream stream,
                                                         CUstreamCaptureStatus* status,
                                                         cuuint64_t* id, CUgraph* graph,
                                                         const CUgraphNode** nodes,
                                                         std::size_t* count) {
  return cuStreamGetCaptureInfo_v2(per_thread(stream), status, id, graph, nodes, count);
}

#if CUDA_VERSION >= 12030
WARMPOOL_SIM_API CUresult cuStreamGetCaptureInfo_v3_ptsz(
    CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
    const CUgraphNode** nodes, const CUgraphEdgeData** edges, std::size_t* count) {
  return cuStreamGetCaptureInfo_v3(per_thread(stream), status, id, graph, nodes, edges, count);
}
#endif

}  // namespace warmpool::sim
