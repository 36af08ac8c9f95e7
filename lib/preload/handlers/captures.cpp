#include "preload/captures.hpp"
#include "preload/handlers/handlers.hpp"

namespace warmpool::preload {
namespace {

using captures::Which;

template <typename Call>
CUresult begin(CUstream stream, CUstreamCaptureMode mode, Call call) {
  captures::note_begin(stream, mode);
  const CUresult result = call();
  if (result != CUDA_SUCCESS) captures::note_end(stream, Which::newest);
  return result;
}

}  // namespace

// CUDA 10.0 had no capture modes, and its rules became the global mode.
CUresult begin_capture(Real<PFN_cuStreamBeginCapture_v10000> real, CUstream stream) {
  return begin(real.stream(stream), CU_STREAM_CAPTURE_MODE_GLOBAL,
               [&] { return real.call(stream); });
}

CUresult begin_capture(Real<PFN_cuStreamBeginCapture_v10010> real, CUstream stream,
                       CUstreamCaptureMode mode) {
  return begin(real.stream(stream), mode, [&] { return real.call(stream, mode); });
}

CUresult begin_capture(Real<PFN_cuStreamBeginCaptureToGraph_v12030> real, CUstream stream,
                       CUgraph graph, const CUgraphNode* nodes, const void* edges,
                       std::size_t count, CUstreamCaptureMode mode) {
  return begin(real.stream(stream), mode,
               [&] { return real.call(stream, graph, nodes, edges, count, mode); });
}

CUresult begin_capture(Real<PFN_cuStreamBeginRecaptureToGraph_v13030> real, CUstream stream,
                       CUstreamCaptureMode mode, CUgraph graph, void* callback, void* data) {
  return begin(real.stream(stream), mode,
               [&] { return real.call(stream, mode, graph, callback, data); });
}

// Captures into a graphics API's command buffer. cuda.h gives that the rules of the relaxed mode.
CUresult begin_graphics_capture(Real<PFN_cuStreamBeginCaptureToCig_v13010> real, CUstream stream,
                                void* parameters) {
  return begin(real.stream(stream), CU_STREAM_CAPTURE_MODE_RELAXED,
               [&] { return real.call(stream, parameters); });
}

CUresult end_graphics_capture(Real<PFN_cuStreamEndCaptureToCig_v13010> real, CUstream stream) {
  const CUresult result = real.call(stream);
  if (result == CUDA_SUCCESS) captures::note_end(real.stream(stream), Which::oldest);
  return result;
}

// Some failures end the capture and some do not, so the stream is asked.
CUresult end_capture(Real<PFN_cuStreamEndCapture_v10000> real, CUstream stream, CUgraph* graph) {
  const CUresult result = real.call(stream, graph);
  if (captures::any() && (result == CUDA_SUCCESS || !captures::is_capturing(real.stream(stream)))) {
    captures::note_end(real.stream(stream), Which::oldest);
  }
  return result;
}

// The stream is asked before it is destroyed: afterwards the handle may be another thread's new,
// capturing stream.
CUresult destroy_stream(Real<PFN_cuStreamDestroy_v4000> real, CUstream stream) {
  const bool capturing = captures::any() && captures::is_capturing(stream);
  const CUresult result = real.call(stream);
  if (capturing && result == CUDA_SUCCESS) captures::note_end(stream, Which::oldest);
  return result;
}

}  // namespace warmpool::preload
