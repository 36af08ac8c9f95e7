#include "preload/quota/driver_memory.hpp"

#include <array>
#include <map>
#include <utility>

#include "api/c/errors.hpp"
#include "base/guarded.hpp"
#include "preload/captures.hpp"
#include "preload/driver_pools/calls.hpp"
#include "preload/service/service.hpp"

namespace warmpool::preload::driver_memory {
namespace {

// What one device's quota has counted.
struct Counts {
  // Null stands for the default pool, whose handle may not outlast a reset.
  std::map<CUmemoryPool, Bytes> pools;
  Bytes graphs = 0;
  bool has_graphs = false;
};

struct Books {
  // Held across an allocation, so that two threads do not count on the same unused bytes. It comes
  // before the ledger.
  std::array<Guarded<Counts>, driver_pools::kMostDevices> counts;
  Guarded<std::map<CUmemoryPool, int>> devices;  // Of the pools that the program has made. A leaf.
};

// Never destroyed, since static destructors call in.
Books& books() {
  static auto* const instance = new Books;
  return *instance;
}

// Until some graph has an allocation, launches need no upload. It guards no data.
constinit std::atomic<bool> graphs_allocate = false;

Guarded<Counts>& counts_on(int device) {
  return books().counts.at(static_cast<std::size_t>(device));
}

CUmemoryPool handle_of(CUmemoryPool key, int device) {
  return key != nullptr ? key : driver_pools::default_of(device);
}

// Returns by how much the count has grown.
Bytes settle(int device, Bytes& counted, Bytes now) {
  Quota& quota = *quota::of(device);
  const Bytes before = std::exchange(counted, now);
  quota.add(left_of(now, before));
  quota.remove(left_of(before, now));
  return left_of(now, before);
}

Bytes recount_graphs(int device, Counts& counts) {
  cuuint64_t reserved = 0;
  driver::check(driver::api().graph_memory_attribute(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                                     &reserved),
                "ask how much memory graphs hold");
  if (reserved != 0) graphs_allocate = true;
  return settle(device, counts.graphs, reserved);
}

struct Source {
  int device = 0;
  CUmemoryPool key = nullptr;  // In `Counts::pools`.
};

std::optional<int> device_of_made(CUmemoryPool pool) {
  const auto devices = books().devices.lock();
  const auto found = devices->find(pool);
  return found != devices->end() ? std::optional(found->second) : std::nullopt;
}

// Nothing for a pool of the host's memory, or of another process.
std::optional<Source> source_of(CUmemoryPool pool, CUstream stream) {
  const std::optional<int> near = driver_pools::device_of(stream);
  if (!near) return std::nullopt;
  const driver::Scope scope(nullptr);
  if (pool == nullptr)
    driver::check(driver::api().device_current_pool(&pool, *near), "find the driver's own pool");
  if (const std::optional<int> device = device_of_made(pool)) return Source{*device, pool};
  const int devices = std::min(driver::loaded()->devices, driver_pools::kMostDevices);
  for (int step = 0; step < devices; ++step) {
    const int device = (*near + step) % devices;
    CUmemoryPool own = nullptr;
    if (driver::api().device_default_pool(&own, device) == CUDA_SUCCESS && own == pool)
      return Source{device};
  }
  return std::nullopt;
}

struct Attempt {
  std::optional<CUresult> result;  // Nothing if `needed` did not fit.
  Bytes needed = 0;                // The least by which the pool must grow.
  bool took_more = false;          // It has grown by more than that.
};

Attempt try_allocation(Quota& quota, const Source& source, Bytes bytes, const ledger::Call& call) {
  const auto counts = counts_on(source.device).lock();
  Bytes& counted = counts->pools[source.key];
  Attempt attempt;
  // After a failure to ask, the program's own call says what is wrong.
  const auto ask = [&](auto question) {
    code_of(LogLevel::info, [&] {
      const driver::Scope scope(nullptr);
      question(handle_of(source.key, source.device));
    });
  };
  ask([&](CUmemoryPool pool) {
    settle(source.device, counted, driver_pools::reserved_by(pool));
    attempt.needed = left_of(bytes, left_of(counted, driver_pools::used_of(pool)));
  });
  if (!quota.claim(attempt.needed)) return attempt;
  counted += attempt.needed;
  attempt.result = call();
  ask([&](CUmemoryPool pool) {
    attempt.took_more = settle(source.device, counted, driver_pools::reserved_by(pool)) != 0;
  });
  return attempt;
}

// The driver does not tell beforehand whether its unused bytes can serve, so it may take more than
// was claimed. The block is then freed again unless room can be made for that.
CUresult keep_if_it_fits(const Quota& quota, int device, CUdeviceptr block, CUstream stream) {
  if (!quota.is_passed() || quota::make_room_for(device, 0)) return CUDA_SUCCESS;
  driver::api().mem_free_async(block, stream);
  quota::make_room_for(device, 0);
  return CUDA_ERROR_OUT_OF_MEMORY;
}

// An upload takes the memory that a launch would, and runs nothing. Returns what graphs then hold,
// if it took them past the limit.
std::optional<Bytes> upload_past_limit(int device, CUgraphExec graph, CUstream stream) {
  const auto counts = counts_on(device).lock();
  const driver::Scope scope(nullptr);
  recount_graphs(device, *counts);
  driver::api().graph_upload(graph, stream);  // The launch says what is wrong.
  const bool is_past = recount_graphs(device, *counts) != 0 && quota::of(device)->is_passed();
  return is_past ? std::optional(counts->graphs) : std::nullopt;
}

bool fits_after_upload(int device, CUgraphExec graph, CUstream stream) {
  const std::optional<Bytes> wanted = upload_past_limit(device, graph, stream);
  if (!wanted) return true;
  trim(device);
  // Making room may trim the graphs further, and then more room is needed.
  Bytes held = 0;
  for (int round = 0; round < 2; ++round) {
    held = counts_on(device).lock()->graphs;
    quota::make_room_for(device, left_of(*wanted, held));
  }
  // Some of what was wanted may have been other graphs' unused memory, so only a try tells. The
  // driver may also have kept the first upload's memory.
  const bool is_past = upload_past_limit(device, graph, stream).has_value() ||
                       (held >= *wanted && quota::of(device)->is_passed());
  if (!is_past) return true;
  quota::make_room_for(device, 0);
  service::note_failure(MemoryKind::device, *wanted, device);
  return false;
}

bool is_in_capture(CUstream stream) { return captures::any() && captures::is_capturing(stream); }

}  // namespace

void recount(int device) noexcept {
  code_of(LogLevel::info, [&] {
    const auto counts = counts_on(device).lock();
    const driver::Scope scope(nullptr);
    for (auto& [key, counted] : counts->pools)
      settle(device, counted, driver_pools::reserved_by(handle_of(key, device)));
    if (counts->has_graphs) recount_graphs(device, *counts);
  });
}

bool trim(int device) noexcept {
  bool has_more = false;
  code_of(LogLevel::info, [&] {
    const auto counts = counts_on(device).lock();
    const driver::Scope scope(nullptr);
    for (auto& [key, counted] : counts->pools) {
      CUmemoryPool pool = handle_of(key, device);
      driver_pools::trim_to(pool, 0);
      settle(device, counted, driver_pools::reserved_by(pool));
      has_more |= counted > driver_pools::used_of(pool);
    }
    if (counts->graphs == 0) return;
    driver::check(driver::api().graph_memory_trim(device), "trim the memory of graphs");
    recount_graphs(device, *counts);
    has_more |= counts->graphs != 0;
  });
  return has_more;
}

CUresult allocate(const CUdeviceptr* address, Bytes bytes, CUmemoryPool pool, CUstream stream,
                  const ledger::Call& call) noexcept {
  std::optional<Source> source;
  if (address != nullptr && bytes != 0)
    code_of(LogLevel::info, [&] { source = source_of(pool, stream); });
  Quota* quota = source ? quota::of(source->device) : nullptr;
  if (quota == nullptr) return call();
  if (is_in_capture(stream))
    return admit_graph_allocation(source->device, bytes) ? call() : CUDA_ERROR_OUT_OF_MEMORY;
  for (int tries = 0;; ++tries) {
    const Attempt attempt = try_allocation(*quota, *source, bytes, call);
    if (!attempt.result) {
      if (tries < quota::kMostTries && quota::make_room_for(source->device, attempt.needed))
        continue;
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
    CUresult result = *attempt.result;
    if (result == CUDA_SUCCESS && attempt.took_more)
      result = keep_if_it_fits(*quota, source->device, *address, stream);
    if (result == CUDA_SUCCESS && source->key != nullptr)
      ledger::add({ledger::Sort::block, *address}, {.bytes = bytes, .pool = source->key});
    return result;
  }
}

void note_pool(CUmemoryPool pool, int device) noexcept {
  if (quota::of(device) != nullptr) books().devices.lock()->insert_or_assign(pool, device);
}

CUresult destroy_pool(CUmemoryPool pool, const ledger::Call& call) noexcept {
  const std::optional<int> device = device_of_made(pool);
  if (!device) return call();
  const auto counts = counts_on(*device).lock();
  // It is forgotten first, since another thread's new pool may get its handle.
  books().devices.lock()->erase(pool);
  const CUresult result = call();
  if (result != CUDA_SUCCESS) {
    note_pool(pool, *device);
    return result;
  }
  ledger::charge_blocks_of(pool, *device);
  settle(*device, counts->pools[pool], 0);
  counts->pools.erase(pool);
  return result;
}

bool admit_graph_allocation(int device, Bytes bytes) noexcept {
  graphs_allocate = true;
  const Quota* quota = quota::of(device);
  return quota == nullptr || bytes <= quota->limit();
}

CUresult launch(CUgraphExec graph, CUstream stream, const ledger::Call& call) noexcept {
  const std::optional<int> device =
      is_in_capture(stream) ? std::nullopt : driver_pools::device_of(stream);
  if (!device || quota::of(*device) == nullptr) return call();
  counts_on(*device).lock()->has_graphs = true;
  bool fits = true;
  if (graphs_allocate)
    code_of(LogLevel::info, [&] { fits = fits_after_upload(*device, graph, stream); });
  if (!fits) return CUDA_ERROR_OUT_OF_MEMORY;
  const CUresult result = call();
  code_of(LogLevel::info, [&] {
    const driver::Scope scope(nullptr);
    recount_graphs(*device, *counts_on(*device).lock());
  });
  return result;
}

}  // namespace warmpool::preload::driver_memory
