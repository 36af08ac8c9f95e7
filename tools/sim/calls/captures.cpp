#include "sim/calls/captures.hpp"

#include <algorithm>
#include <unordered_set>

#include "sim/calls/graphs.hpp"
#include "sim/calls/streams.hpp"
#include "sim/machine/state.hpp"
#include "sim/machine/this_thread.hpp"

namespace warmpool::sim {
namespace {

bool is_invalidated(const Capture& capture) {
  return capture.streams.front()->capture_status.get() == CU_STREAM_CAPTURE_STATUS_INVALIDATED;
}

// Ends the call with `error` if any capture has a stream that `forbids`.
template <class Forbids>
void forbid(CUresult error, Forbids forbids) {
  bool forbidden = false;
  for (Capture& capture : state().captures) {
    if (std::none_of(capture.streams.begin(), capture.streams.end(), forbids)) continue;
    invalidate(capture);
    forbidden = true;
  }
  require(!forbidden, error);
}

void attach(Stream& stream, Capture& capture) {
  capture.streams.push_back(&stream);
  stream.capture = &capture;
  stream.capture_status.set(CU_STREAM_CAPTURE_STATUS_ACTIVE);
  if (stream.blocking) stream.context.get()->blocking_captures.add(1);
}

void detach(Stream& stream) {
  stream.capture = nullptr;
  stream.frontier.clear();
  stream.capture_status.set(CU_STREAM_CAPTURE_STATUS_NONE);
  if (stream.blocking) stream.context.get()->blocking_captures.add(-1);
}

CUgraph end(const Capture& capture) {
  CUgraph graph = capture.graph;
  for (Stream* stream : capture.streams) detach(*stream);
  state().captures.remove_if([&](const Capture& each) { return &each == &capture; });
  return graph;
}

// Whether every node leads to the stream that began the capture.
bool is_joined(const Capture& capture) {
  const Graphs& graphs = state().graphs;
  const auto& last = capture.streams.front()->frontier;
  std::unordered_set<CUgraphNode> followed(last.begin(), last.end());
  const auto& nodes = graphs.graphs.at(capture.graph).nodes;
  for (CUgraphNode node : nodes) {
    const auto& dependencies = graphs.nodes.at(node).dependencies;
    followed.insert(dependencies.begin(), dependencies.end());
  }
  return followed.size() == nodes.size();
}

CUresult verdict(const Capture& capture) {
  if (capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture.thread_id != this_thread().id) {
    return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  }
  if (is_invalidated(capture)) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  return is_joined(capture) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

}  // namespace

Capture* find_capture(std::uint64_t id) {
  for (Capture& capture : state().captures) {
    if (capture.id == id) return &capture;
  }
  return nullptr;
}

void invalidate(Capture& capture) {
  for (Stream* stream : capture.streams) {
    stream->capture_status.set(CU_STREAM_CAPTURE_STATUS_INVALIDATED);
  }
}

void add_node(Stream& stream, const Work& work) {
  auto* const node = new_handle<CUgraphNode>();
  state().graphs.nodes[node] = {work, stream.frontier};
  state().graphs.graphs.at(stream.capture->graph).nodes.push_back(node);
  stream.frontier = {node};
}

void wait_in_capture(Stream& stream, const Event& event) {
  Capture* capture = find_capture(event.capture_id);
  if (capture == nullptr) throw Failure{CUDA_ERROR_INVALID_VALUE};
  require(!is_invalidated(*capture), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (is_legacy(stream)) {
    invalidate(*capture);
    throw Failure{CUDA_ERROR_STREAM_CAPTURE_IMPLICIT};
  }
  if (stream.capture == nullptr) {
    attach(stream, *capture);
  } else if (stream.capture != capture) {
    invalidate(*capture);
    invalidate(*stream.capture);
    throw Failure{CUDA_ERROR_STREAM_CAPTURE_MERGE};
  }
  auto& frontier = stream.frontier;
  for (CUgraphNode node : event.frontier) {
    if (std::count(frontier.begin(), frontier.end(), node) == 0) frontier.push_back(node);
  }
}

void leave_capture(Stream& stream) {
  Capture* capture = stream.capture;
  if (capture == nullptr) return;
  if (capture->streams.front() == &stream) {
    destroy_graph(end(*capture));
  } else {
    std::erase(capture->streams, &stream);
    detach(stream);
  }
}

void abandon_captures(const Context& context) {
  std::vector<Stream*> leaving;
  for (const Capture& capture : state().captures) {
    for (Stream* stream : capture.streams) {
      if (stream->context.get() == &context) leaving.push_back(stream);
    }
  }
  for (Stream* stream : leaving) leave_capture(*stream);
}

bool would_join_capture(const Stream& stream) {
  return is_legacy(stream) && stream.context.get()->blocking_captures.get() > 0;
}

void forbid_implicit_capture(const Stream& stream) {
  if (!would_join_capture(stream)) return;
  forbid(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, [&](const Stream* capturing) {
    return capturing->blocking && capturing->context.get() == stream.context.get();
  });
}

void forbid_capture_on(const Stream& stream) {
  forbid(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
         [&](const Stream* capturing) { return capturing == &stream; });
}

void forbid_captures_in(const Context& context) {
  forbid(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
         [&](const Stream* capturing) { return capturing->context.get() == &context; });
}

void forbid_unsafe_call() {
  const Thread& thread = this_thread();
  if (thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  forbid(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [&](const Stream* capturing) {
    const Capture& capture = *capturing->capture;
    if (capture.thread_id == thread.id) return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  });
}

WARMPOOL_SIM_API CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  return locked_call("cuStreamBeginCapture", [&] {
    Stream& stream = find_stream(handle);
    require(!is_legacy(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(stream.capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
    auto* const graph = new_handle<CUgraph>();
    state().graphs.graphs[graph] = {};
    state().captures.push_back({new_id(), mode, this_thread().id, graph, {}});
    attach(stream, state().captures.back());
  });
}

WARMPOOL_SIM_API CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return locked_call("cuStreamEndCapture", [&] {
    const Stream& stream = find_stream(handle);
    required(graph) = nullptr;
    if (stream.capture == nullptr) return CUDA_ERROR_ILLEGAL_STATE;
    if (stream.capture->streams.front() != &stream) {
      invalidate(*stream.capture);
      return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    }
    const CUresult result = verdict(*stream.capture);
    CUgraph captured = end(*stream.capture);
    if (result == CUDA_SUCCESS) {
      *graph = captured;
    } else {
      destroy_graph(captured);
    }
    return result;
  });
}

static CUresult capture_info(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                             CUgraph* graph, const CUgraphNode** nodes, std::size_t* count) {
  return locked_call("cuStreamGetCaptureInfo", [&] {
    const Stream& stream = find_stream(handle);
    require(!would_join_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    required(status) = stream.capture_status.get();
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
    if (id != nullptr) *id = stream.capture->id;
    if (graph != nullptr) *graph = stream.capture->graph;
    if (nodes != nullptr) *nodes = stream.frontier.data();
    if (count != nullptr) *count = stream.frontier.size();
  });
}

WARMPOOL_SIM_API CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus* status,
                                                    cuuint64_t* id, CUgraph* graph,
                                                    const CUgraphNode** nodes, std::size_t* count) {
  return without_edge_data([&] { return capture_info(handle, status, id, graph, nodes, count); });
}

#if CUDA_VERSION >= 12030
WARMPOOL_SIM_API CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus* status,
                                                    cuuint64_t* id, CUgraph* graph,
                                                    const CUgraphNode** nodes,
                                                    const CUgraphEdgeData** edges,
                                                    std::size_t* count) {
  if (edges != nullptr) return CUDA_ERROR_NOT_SUPPORTED;
  return capture_info(handle, status, id, graph, nodes, count);
}
#endif

WARMPOOL_SIM_API CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return lock_free_call("cuThreadExchangeStreamCaptureMode",
                        [&] { std::swap(required(mode), this_thread().capture_mode); });
}

}  // namespace warmpool::sim
