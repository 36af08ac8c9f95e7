// What the handles stand for. `Relaxed` fields may be read at any time; the rest needs the lock.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "sim/checker/last_uses.hpp"
#include "sim/machine/clock.hpp"
#include "sim/machine/contents.hpp"
#include "sim/machine/free_ranges.hpp"
#include "sim/machine/relaxed.hpp"

namespace warmpool::sim {

inline constexpr std::size_t kGranularity = std::size_t{2} << 20;
inline constexpr int kMostDevices = 64;

struct Capture;
struct Context;

struct Stream {
  CUstream handle = nullptr;
  Relaxed<std::uint64_t> id;  // Zero once destroyed.
  Relaxed<Context*> context;
  Relaxed<CUstreamCaptureStatus> capture_status;
  bool blocking = false;
  int refusals = 0;
  Clock clock;                    // All that its next work is ordered after.
  std::uint64_t legacy_seen = 0;  // `Context::legacy_calls` when it last followed that stream.
  Capture* capture = nullptr;
  std::vector<CUgraphNode> frontier;  // What its next captured node depends on.
};

// Backs several small blocks.
struct Chunk {
  FreeRanges free;
  std::size_t used_bytes = 0;
};

using Chunks = std::map<CUdeviceptr, Chunk>;

struct Context {
  CUcontext handle = nullptr;
  Relaxed<std::uint64_t> id;  // Zero while inactive.
  Relaxed<CUdevice> device;
  Relaxed<bool> primary;
  Relaxed<bool> faulted;
  Relaxed<int> blocking_captures;  // Blocking streams that are capturing.
  int retains = 0;
  int waiting_frees = 0;
  Stream legacy;
  std::uint64_t legacy_calls = 0;
  Clock queued;         // The work of all its streams, destroyed ones too.
  Clock before_legacy;  // Blocking streams' work that the legacy stream has not followed yet.
  Chunks chunks;
  Chunks managed_chunks;
  std::set<std::uint64_t> peers;  // Ids of the contexts whose allocations it may use.
};

struct Device {
  int physical_index = 0;
  std::size_t used_bytes = 0;
  Context* primary = nullptr;
};

struct Event {
  Context* context = nullptr;
  bool recorded = false;
  int refusals = 0;
  Clock clock;
  std::uint64_t capture_id = 0;  // Non-zero if it was last recorded in a capture.
  std::vector<CUgraphNode> frontier;
};

struct Physical {
  CUdevice device = 0;
  std::size_t bytes = 0;
  int references = 1;  // Of cuMemCreate's memory: its handle and its mappings.
  int handle_references = 1;
  CUmemGenericAllocationHandle handle = 0;  // Zero unless this process has created it.
  bool exportable = false;
  bool imported = false;  // The exporter is charged for it.
  Contents contents;
  LastUses last_uses;
};

// Addresses with memory behind them: a cuMemAlloc block or a mapping.
struct Region {
  std::shared_ptr<Physical> physical;
  Context* owner = nullptr;  // Null for a mapping.
  std::uint64_t access = 0;  // Of a mapping: one bit per device.
  int opens = 0;  // Of a block from another process: cuIpcOpenMemHandle calls not yet closed.
  Clock uses;     // The uses through these addresses, and not through other mappings of the memory.
  std::uint64_t buffer_id = 0;  // Given when it is first asked for.
  bool sync_memops = false;
};

// One of the driver's stream-ordered pools. It counts bytes, and has no fragments.
struct OrderedPool {
  // A freed block serves only its own stream, until a wait has shown that the free is over.
  struct Freed {
    std::uint64_t stream_id = 0;
    Clock work;
    std::size_t bytes = 0;
  };

  CUdevice device = 0;
  bool is_default = false;
  bool destroyed = false;
  std::size_t threshold = 0;
  std::size_t reserved = 0;
  std::size_t used = 0;
  std::vector<Freed> freed{};
};

// What all graphs' allocations on one device share.
struct GraphBytes {
  std::size_t reserved = 0;
  Clock launches;
};

// What cuStreamAttachMemAsync last said of a managed block.
struct Attachment {
  unsigned flag = 0;
  const Stream* stream = nullptr;
  std::uint64_t stream_id = 0;
};

// Memory that the host and every device can address: pinned, registered or managed.
struct HostRange {
  std::size_t bytes = 0;
  Context* owner = nullptr;
  unsigned flags = 0;
  bool registered = false;
  bool managed = false;
  Attachment attachment;
  LastUses last_uses;
  Clock uses;

  // A block whose stream is destroyed goes back to the flag with which it was allocated.
  [[nodiscard]] unsigned attach_flag() const {
    const bool lapsed = attachment.flag == CU_MEM_ATTACH_SINGLE &&
                        attachment.stream->id.get() != attachment.stream_id;
    return lapsed ? flags : attachment.flag;
  }
};

// A copy to or from pinned memory that the host does not know to be over.
struct LateCopy {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  std::unique_ptr<std::byte[]> data;  // NOLINT(*-avoid-c-arrays)
  Tick tick;
  const Context* context = nullptr;
  bool to_host = false;
};

// A kernel, a fill or a copy.
struct Work {
  std::size_t bytes = 0;
  std::optional<CUdeviceptr> target{};
  std::optional<CUdeviceptr> source{};
  std::optional<Pattern> pattern{};
  const void* host_source = nullptr;
  void* host_target = nullptr;
};

struct UserObject {
  CUhostFn destroy = nullptr;
  void* argument = nullptr;
  std::uint64_t references = 0;
  Clock launches;  // The launches of the destroyed executables that held the object.
};

struct Node {
  Work work;
  std::vector<CUgraphNode> dependencies;
};

struct Graph {
  std::vector<CUgraphNode> nodes;  // Each comes after its dependencies.
  std::vector<CUuserObject> objects;
  std::size_t allocated_bytes = 0;  // By its captured allocations together.
};

struct Executable {
  struct Step {
    Work work;
    std::vector<std::size_t> dependencies;
  };
  std::vector<Step> steps;
  std::vector<CUuserObject> objects;
  std::size_t allocated_bytes = 0;
  Clock launches;
};

struct Capture {
  std::uint64_t id = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::uint64_t thread_id = 0;
  CUgraph graph = nullptr;
  std::vector<Stream*> streams;  // The one that began it is first.
};

struct Hold {
  Tick tick;
  Context* context = nullptr;
};

}  // namespace warmpool::sim
