#include "sim/calls/user_objects.hpp"

#include <utility>

#include "sim/machine/progress.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {
namespace {

UserObject& find_user_object(CUuserObject handle) {
  return find_object(state().graphs.objects, handle, "user object");
}

}  // namespace

void retain_object(CUuserObject handle, unsigned count) {
  find_user_object(handle).references += count;
}

void release_object(CUuserObject handle, unsigned count, const Clock& launches) {
  UserObject& object = find_user_object(handle);
  require(count <= object.references);
  object.launches.join(launches);
  object.references -= count;
  if (object.references > 0) return;
  state().graphs.unreferenced.push_back(std::move(object));
  state().graphs.objects.erase(handle);
}

std::vector<UserObject> take_due_objects() {
  std::vector<UserObject> due;
  auto& waiting = state().graphs.unreferenced;
  for (UserObject& object : std::exchange(waiting, {})) {
    (query(object.launches) ? due : waiting).push_back(std::move(object));
  }
  return due;
}

WARMPOOL_SIM_API CUresult cuUserObjectCreate(CUuserObject* handle, void* argument, CUhostFn destroy,
                                             unsigned references, unsigned flags) {
  return locked_call("cuUserObjectCreate", [&] {
    require(destroy != nullptr && references > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    required(handle) = new_handle<CUuserObject>();
    state().graphs.objects[*handle] = {destroy, argument, references, {}};
  });
}

WARMPOOL_SIM_API CUresult cuUserObjectRetain(CUuserObject handle, unsigned count) {
  return locked_call("cuUserObjectRetain", [&] {
    require(count > 0);
    retain_object(handle, count);
  });
}

WARMPOOL_SIM_API CUresult cuUserObjectRelease(CUuserObject handle, unsigned count) {
  return locked_call("cuUserObjectRelease", [&] {
    require(count > 0);
    release_object(handle, count, {});
  });
}

WARMPOOL_SIM_API CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject handle,
                                                  unsigned count, unsigned flags) {
  return locked_call("cuGraphRetainUserObject", [&] {
    require(count > 0 && flags <= CU_GRAPH_USER_OBJECT_MOVE);
    Graph& found = find_object(state().graphs.graphs, graph, "graph");
    // A graph gives up all its references at once, so one stands for them.
    retain_object(handle, 1);
    found.objects.push_back(handle);
    if (flags == CU_GRAPH_USER_OBJECT_MOVE) release_object(handle, count, {});
  });
}

}  // namespace warmpool::sim
