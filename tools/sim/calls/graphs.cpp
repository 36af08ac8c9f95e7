#include "sim/calls/graphs.hpp"

#include <algorithm>

#include "sim/calls/captures.hpp"
#include "sim/calls/ordered_pools.hpp"
#include "sim/calls/streams.hpp"
#include "sim/calls/user_objects.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {
namespace {

const Graph& find_complete_graph(CUgraph handle) {
  for (const Capture& capture : state().captures) {
    require(capture.graph != handle, CUDA_ERROR_ILLEGAL_STATE);
  }
  return find_object(state().graphs.graphs, handle, "graph");
}

Executable instantiate(const Graph& graph) {
  Executable executable;
  std::unordered_map<CUgraphNode, std::size_t> places;
  for (CUgraphNode handle : graph.nodes) {
    const Node& node = state().graphs.nodes.at(handle);
    places[handle] = executable.steps.size();
    auto& step = executable.steps.emplace_back();
    step.work = node.work;
    for (CUgraphNode before : node.dependencies) step.dependencies.push_back(places.at(before));
  }
  executable.objects = graph.objects;
  executable.allocated_bytes = graph.allocated_bytes;
  for (CUuserObject object : graph.objects) retain_object(object, 1);
  return executable;
}

void launch(Executable& executable, Stream& stream) {
  // Launches of one executable never overlap.
  queue_wait(stream, executable.launches);
  queue_tick(stream);
  std::vector<Clock> clocks(executable.steps.size());
  Clock whole = work_of(stream);
  for (std::size_t place = 0; place < clocks.size(); ++place) {
    const auto& step = executable.steps[place];
    Clock& clock = clocks[place];
    if (step.dependencies.empty()) clock.join(stream.clock);
    for (const std::size_t before : step.dependencies) clock.join(clocks[before]);
    const Tick tick = clock.advance();
    whole.add(tick);
    perform(step.work, stream, tick, clock);
  }
  queue_wait(stream, whole);
  executable.launches = std::move(whole);
}

}  // namespace

void destroy_graph(CUgraph handle) {
  Graphs& graphs = state().graphs;
  const Graph& graph = graphs.graphs.at(handle);
  for (CUgraphNode node : graph.nodes) graphs.nodes.erase(node);
  for (CUuserObject object : graph.objects) release_object(object, 1, {});
  graphs.graphs.erase(handle);
}

WARMPOOL_SIM_API CUresult cuGraphDestroy(CUgraph handle) {
  return locked_call("cuGraphDestroy", [&] {
    find_complete_graph(handle);
    destroy_graph(handle);
  });
}

WARMPOOL_SIM_API CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph,
                                                      unsigned long long /*flags*/) {
  return locked_call("cuGraphInstantiate", [&] {
    const Graph& found = find_complete_graph(graph);
    required(handle) = new_handle<CUgraphExec>();
    state().graphs.executables[*handle] = instantiate(found);
  });
}

WARMPOOL_SIM_API CUresult cuGraphInstantiate_v2(CUgraphExec* handle, CUgraph graph,
                                                CUgraphNode* /*failed_node*/, char* /*log*/,
                                                std::size_t /*log_bytes*/) {
  return cuGraphInstantiateWithFlags(handle, graph, 0);
}

WARMPOOL_SIM_API CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return locked_call("cuGraphLaunch", [&] {
    Executable& executable = find_object(state().graphs.executables, handle, "executable graph");
    Stream& stream = stream_for_work(stream_handle);
    forbid_capture_on(stream);
    reserve_for_graph(executable, stream);
    launch(executable, stream);
    note_graph_launch(executable, stream);
  });
}

WARMPOOL_SIM_API CUresult cuGraphUpload(CUgraphExec handle, CUstream stream_handle) {
  return locked_call("cuGraphUpload", [&] {
    const Executable& executable =
        find_object(state().graphs.executables, handle, "executable graph");
    const Stream& stream = stream_for_work(stream_handle);
    forbid_capture_on(stream);
    reserve_for_graph(executable, stream);
  });
}

WARMPOOL_SIM_API CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return locked_call("cuGraphExecDestroy", [&] {
    auto& executables = state().graphs.executables;
    const Executable& executable = find_object(executables, handle, "executable graph");
    for (CUuserObject object : executable.objects) release_object(object, 1, executable.launches);
    executables.erase(handle);
  });
}

static CUresult dependencies_of(CUgraphNode handle, CUgraphNode* nodes, std::size_t* count) {
  return locked_call("cuGraphNodeGetDependencies", [&] {
    const auto& found = find_object(state().graphs.nodes, handle, "graph node").dependencies;
    if (nodes == nullptr) {
      required(count) = found.size();
      return;
    }
    std::fill_n(nodes, required(count), nullptr);
    *count = std::min(*count, found.size());
    std::copy_n(found.begin(), *count, nodes);
  });
}

WARMPOOL_SIM_API CUresult cuGraphNodeGetDependencies(CUgraphNode handle, CUgraphNode* nodes,
                                                     std::size_t* count) {
  return without_edge_data([&] { return dependencies_of(handle, nodes, count); });
}

#if CUDA_VERSION >= 12030
WARMPOOL_SIM_API CUresult cuGraphNodeGetDependencies_v2(CUgraphNode handle, CUgraphNode* nodes,
                                                        CUgraphEdgeData* edges,
                                                        std::size_t* count) {
  const CUresult result = dependencies_of(handle, nodes, count);
  if (result == CUDA_SUCCESS && nodes != nullptr && edges != nullptr) {
    std::fill_n(edges, *count, CUgraphEdgeData{});
  }
  return result;
}
#endif

}  // namespace warmpool::sim
