// What a test can do to the simulated driver beyond CUDA's own calls. Thread-safe.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

// Exported so that a loader can tell this driver from a real one.
extern "C" int warmpool_sim_present();

namespace warmpool::sim {

struct Machine {
  int devices = 2;
  std::size_t device_bytes = std::size_t{80} << 30;
  int driver_version = 13000;
  bool virtual_memory = true;
  bool posix_descriptors = true;  // Whether virtual memory can be exported.
  bool rdma = true;               // Whether virtual memory can be made capable of GPUDirect RDMA.
  bool peer_access = true;
  bool host_register = true;  // Whether host memory can be registered.
  // Devices report using the host's page tables; nothing else changes.
  bool host_page_tables = false;
  bool host_dma_bufs = false;  // Devices report that pinned memory can be exported as a dma-buf.
  bool frees_wait = true;      // Whether cuMemFree and its like wait for the context.
  bool managed_memory = true;
  // Without it there is no prefetching, no advice that names a device, and a managed block may be
  // used only on the streams to which it is attached.
  bool concurrent_managed_access = true;
  // Single reservations above this are refused, as under `ulimit -v`.
  std::size_t largest_reservation = SIZE_MAX;
  std::vector<std::string> hidden_calls{};  // Unknown to cuGetProcAddress.
};

// Replaces the machine. All contexts, memory, counts, injected failures and violations are
// forgotten; ids are never repeated, and cuInit stays done.
void restart(const Machine& machine = {});

// Queues work that reads and writes these bytes, as a kernel would. It stays pending until it is
// finished below or by a waiting call. It is a violation if the bytes are not all mapped, pinned or
// managed, or if any earlier use of the same physical bytes is not ordered before it. On a
// capturing stream it becomes a node, and is checked at each launch.
void use(CUstream stream, const void* address, std::size_t bytes);

// Says that the host reads and writes these bytes now. It is a violation unless the host knows
// that every earlier use of them on a stream has finished. Only pinned and managed bytes have such
// uses.
void host_use(const void* address, std::size_t bytes);

// The CU_MEM_ATTACH_* flag of the managed block at this address, or 0 if there is none.
unsigned attachment_of(const void* address);

// Lets all that is queued so far, and what it depends on, finish. The host does not learn of it:
// for ordering, only a successful query or wait tells the host that work has finished.
void finish(CUstream stream);
void finish_all();

// Queues work that no wait can finish until `release` is called with the returned ticket, as a
// kernel that waits for the host. Waiting calls block meanwhile.
std::uint64_t hold(CUstream stream);
void release(std::uint64_t ticket);
// How many threads are blocked in a waiting call now.
int blocked_threads();

// As a kernel's fault: the current context's calls fail from now on, until it is reset.
void fault();

// As the driver's own teardown at exit: later calls fail, and each is a violation.
void shut_down();

// Makes `count` calls of `name` fail with `error`, after `skip` more have succeeded. Names have
// no version suffix ("cuMemAlloc"); "*" matches every call.
void fail(const std::string& name, CUresult error, int skip = 0, int count = 1);
void stop_failing();

// Runs `hook` on the calling thread at the start of each call of `name`, with no lock held. An
// empty hook removes it.
void on_call(const std::string& name, std::function<void()> hook);

// Calls of `name` since the restart; "*" counts all.
std::uint64_t calls(const std::string& name);

struct Resources {
  std::size_t device_bytes = 0;    // Physical memory in use.
  std::size_t reserved_bytes = 0;  // Reserved addresses.
  std::size_t pinned_bytes = 0;    // Allocated and registered.
  std::size_t registered_bytes = 0;
  std::size_t managed_bytes = 0;
  std::size_t mappings = 0;
  std::size_t events = 0;
  std::size_t streams = 0;
  int context_retains = 0;
  bool context_active = false;
};
// Addresses, pinned memory and managed memory belong to no device, so their counts are the
// process's.
Resources resources(int device = 0);

// Returns and forgets what the checker has found: unordered uses, unmapping or releasing before a
// use is known to be finished, use of unmapped bytes, use of a destroyed handle, a call after the
// shutdown or in a forked child.
std::vector<std::string> take_violations();

}  // namespace warmpool::sim

#pragma GCC visibility pop
