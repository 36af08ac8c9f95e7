// The whole simulated machine, and the one lock that guards it.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "sim/calls/api.hpp"
#include "sim/calls/calls.hpp"
#include "sim/control.hpp"
#include "sim/machine/handle_table.hpp"
#include "sim/machine/objects.hpp"

namespace warmpool::sim {

// Below 2^47, and clear of where Linux puts programs, heaps and stacks.
inline constexpr CUdeviceptr kFirstAddress = 0x1100'0000'0000;
inline constexpr std::size_t kAddressBytes = 0x4400'0000'0000;

struct Memory {
  FreeRanges addresses{kFirstAddress, kAddressBytes};
  std::map<CUdeviceptr, std::size_t> reservations;
  std::map<CUdeviceptr, Region> regions;
  std::unordered_map<CUmemGenericAllocationHandle, std::shared_ptr<Physical>> handles;
  std::map<CUmemoryPool, OrderedPool> pools;
  std::map<CUdeviceptr, CUmemoryPool> ordered_blocks;  // A graph's block has a null pool.
  std::map<CUdevice, GraphBytes> graph_bytes;
  std::map<CUdeviceptr, HostRange> host_ranges;
  std::list<LateCopy> late_copies;  // No two of them overlap.
};

struct Graphs {
  std::unordered_map<CUgraph, Graph> graphs;
  std::unordered_map<CUgraphNode, Node> nodes;
  std::unordered_map<CUgraphExec, Executable> executables;
  std::unordered_map<CUuserObject, UserObject> objects;
  std::vector<UserObject> unreferenced;  // Waiting for their last launch to end.
};

struct State {
  std::mutex mutex;
  std::condition_variable_any unblocked;
  Relaxed<int> blocked_threads;
  Relaxed<std::uint64_t> restarts;

  Machine machine;
  std::vector<Device> devices;  // The visible ones, from cuInit on.
  HandleTable<Context> contexts{0xc0'0000'0000};
  HandleTable<Stream> streams{0x50'0000'0000};
  std::unordered_map<CUevent, Event> events;
  std::map<std::uint64_t, Hold> holds;
  std::list<Capture> captures;
  Memory memory;
  Graphs graphs;
};

// Made on first use and never destroyed: calls arrive from static destructors.
State& state();

// Never zero, and never repeated.
std::uint64_t new_id();

template <class Handle>
Handle new_handle() {
  return to_handle<Handle>(0xe0'0000'0000 + 16 * new_id());
}

template <class Map>
auto& find_object(Map& objects, typename Map::key_type handle, std::string_view what) {
  require(handle != nullptr, CUDA_ERROR_INVALID_HANDLE);
  const auto found = objects.find(handle);
  if (found == objects.end()) reject(what, handle, CUDA_ERROR_INVALID_HANDLE);
  return found->second;
}

// Holds the lock. After releasing it, runs the destructors of the user objects that have fallen
// due.
class Locked {
 public:
  Locked() { state().mutex.lock(); }
  ~Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
};

template <class Body>
CUresult locked_call(Call call, Body body) {
  return lock_free_call(call, [&] {
    const Locked locked;
    return body();
  });
}

}  // namespace warmpool::sim
