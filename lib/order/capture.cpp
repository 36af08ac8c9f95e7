#include "order/capture.hpp"

#include <algorithm>
#include <utility>

namespace warmpool {
namespace {

using driver::api;

// CUDA_ERROR_LOSSY_QUERY, which CUDA 12.0's headers lack: an edge is not a plain dependency.
constexpr int kLossyQuery = 402;

// What the graph's user object owns.
struct Watch {
  GoneCaptures::List capture;  // A list of one, so that reporting it cannot fail.
  std::shared_ptr<GoneCaptures> gone;
};

}  // namespace

std::optional<CaptureState> CaptureState::of(CUstream handle) {
  CaptureState state;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUgraphNode* nodes = nullptr;
  std::size_t count = 0;
  CUresult result =
      api().stream_get_capture_info(handle, &status, &state.id, &state.graph, &nodes, &count);
  if (result == kLossyQuery) {
    result =
        api().stream_get_capture_info(handle, &status, &state.id, &state.graph, nullptr, nullptr);
  } else if (result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    state.frontier.emplace(nodes, nodes + count);
  }
  driver::check(result, "read the stream's capture");
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return std::nullopt;
  return state;
}

void GoneCaptures::add(List captures) noexcept {
  const std::lock_guard lock(mutex_);
  captures_.splice(captures_.end(), captures);
  news_.store(true, std::memory_order_relaxed);
}

GoneCaptures::List GoneCaptures::take() noexcept {
  const std::lock_guard lock(mutex_);
  news_.store(false, std::memory_order_relaxed);
  return std::exchange(captures_, {});
}

std::shared_ptr<Capture> Capture::watch(const CaptureState& state, Serial serial,
                                        std::shared_ptr<GoneCaptures> gone) {
  auto capture = std::make_shared<Capture>(state.id, serial);
  auto holder = std::make_unique<Watch>(Watch{{capture}, std::move(gone)});
  CUuserObject object = nullptr;
  driver::check(api().user_object_create(&object, holder.get(), on_gone, 1,
                                         CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
                "watch the graph");
  static_cast<void>(holder.release());  // The user object owns it now.
  const CUresult result =
      api().graph_retain_user_object(state.graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  if (result != CUDA_SUCCESS) api().user_object_release(object, 1);
  driver::check(result, "watch the graph");
  return capture;
}

// The driver calls this function, which must make no CUDA call and may run after the pool is gone.
void Capture::on_gone(void* holder) noexcept {
  const std::unique_ptr<Watch> owned(static_cast<Watch*>(holder));
  owned->capture.front()->set_gone();
  owned->gone->add(std::move(owned->capture));
}

const Nodes& Capture::parents_of(CUgraphNode node) {
  if (const auto known = parents_.find(node); known != parents_.end()) return known->second;
  std::size_t count = 0;
  CUresult result = api().node_get_dependencies(node, nullptr, &count);
  Nodes parents(count);
  if (result == CUDA_SUCCESS && count > 0)
    result = api().node_get_dependencies(node, parents.data(), &count);
  if (result == kLossyQuery) {
    parents.clear();  // A parent may still be running when this node ends.
    ++loose_nodes_;
  } else {
    driver::check(result, "read a graph node's dependencies");
  }
  return parents_[node] = std::move(parents);
}

// Adds what `frontier` depends on. False if that leaves out some of the old frontier.
bool Capture::extend(Past& past, const Nodes& frontier) {
  Nodes unmet = std::exchange(past.frontier, frontier);
  for (Nodes todo = frontier; !todo.empty();) {
    CUgraphNode node = todo.back();
    todo.pop_back();
    std::erase(unmet, node);
    if (!past.nodes.insert(node).second) continue;
    const Nodes& parents = parents_of(node);
    todo.insert(todo.end(), parents.begin(), parents.end());
  }
  return unmet.empty();
}

const std::unordered_set<CUgraphNode>& Capture::nodes_before(CUstream handle,
                                                             const Nodes& frontier) {
  // The `Past` leaves the table while it changes, so that a failure leaves nothing half done.
  Past past = std::exchange(pasts_[handle], {});
  if (!extend(past, frontier)) {
    past = {};
    extend(past, frontier);
  }
  return (pasts_[handle] = std::move(past)).nodes;
}

}  // namespace warmpool
