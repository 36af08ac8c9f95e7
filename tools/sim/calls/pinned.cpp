#include "sim/calls/pinned.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <string>

#include "base/text.hpp"
#include "sim/calls/allocations.hpp"
#include "sim/calls/captures.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/checker/late_copies.hpp"
#include "sim/checker/violations.hpp"
#include "sim/machine/host_ranges.hpp"

namespace warmpool::sim {
namespace {

constexpr unsigned kAllocationFlags =
    CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
constexpr unsigned kRegistrationFlags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                                        CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY;

bool is_mapped_on_host(CUdeviceptr address, std::size_t bytes) {
  const std::size_t lead = address % static_cast<std::size_t>(getpagesize());
  return msync(to_handle<void*>(address - lead), lead + bytes, MS_ASYNC) == 0;
}

void add_range(const void* pointer, std::size_t bytes, Context& owner, unsigned flags,
               bool registered) {
  HostRange& range = state().memory.host_ranges[address_of(pointer)];
  range.bytes = bytes;
  range.owner = &owner;
  range.flags = flags;
  range.registered = registered;
}

void allocate(void** pointer, std::size_t bytes, unsigned flags) {
  Context& context = usable_context();
  forbid_unsafe_call();
  require((flags & ~kAllocationFlags) == 0);
  required(pointer) = nullptr;
  if (bytes == 0) return;
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  add_range(mapped, bytes, context, flags, false);
  *pointer = mapped;
}

void end_range(const HostEntry& entry) {
  const auto& [address, range] = entry;
  drop_late_copies(address, range.bytes);
  if (!range.registered) munmap(to_handle<void*>(address), range.bytes);
}

HostEntry& find_allocation(const void* pointer) {
  HostEntry* entry = host_range_at(address_of(pointer));
  if (entry == nullptr || entry->first != address_of(pointer) || entry->second.registered ||
      entry->second.managed) {
    reject("host allocation", pointer, CUDA_ERROR_INVALID_VALUE);
  }
  return *entry;
}

HostEntry& find_registration(const void* pointer) {
  HostEntry* entry = host_range_at(address_of(pointer));
  if (entry == nullptr) reject("registration", pointer, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  if (entry->first != address_of(pointer) || !entry->second.registered) {
    reject("registration", pointer, CUDA_ERROR_INVALID_VALUE);
  }
  return *entry;
}

void wait_and_end(const void* pointer, HostEntry& (*find)(const void*)) {
  const HostEntry& before_wait = find(pointer);
  usable_context();
  forbid_unsafe_call();
  const std::string subject =
      formatted("{}: {} bytes at {}", running_call(), before_wait.second.bytes, pointer);
  if (!is_mapped_on_host(before_wait.first, before_wait.second.bytes)) {
    report(subject + ": they were unmapped while pinned");
    drop_late_copies(before_wait.first, before_wait.second.bytes);
  }
  wait_to_free(*before_wait.second.owner);
  const HostEntry& entry = find(pointer);
  if (!entry.second.uses.known()) report(subject + ": a use is not known to be finished");
  end_range(entry);
  state().memory.host_ranges.erase(address_of(pointer));
}

const HostRange& find_range(const void* pointer) {
  usable_context();
  const HostEntry* entry = host_range_at(address_of(pointer));
  require(!required(entry).second.managed);
  return entry->second;
}

}  // namespace

void free_pinned(const Context& context) {
  std::erase_if(state().memory.host_ranges, [&](const HostEntry& entry) {
    if (entry.second.owner != &context || entry.second.managed) return false;
    end_range(entry);
    return true;
  });
}

WARMPOOL_SIM_API CUresult cuMemHostAlloc(void** pointer, std::size_t bytes, unsigned flags) {
  return locked_call("cuMemHostAlloc", [&] { allocate(pointer, bytes, flags); });
}

WARMPOOL_SIM_API CUresult cuMemAllocHost_v2(void** pointer, std::size_t bytes) {
  return locked_call("cuMemAllocHost", [&] { allocate(pointer, bytes, 0); });
}

WARMPOOL_SIM_API CUresult cuMemFreeHost(void* pointer) {
  return locked_call("cuMemFreeHost", [&] {
    if (pointer != nullptr) wait_and_end(pointer, find_allocation);
  });
}

WARMPOOL_SIM_API CUresult cuMemHostRegister_v2(void* pointer, std::size_t bytes, unsigned flags) {
  return locked_call("cuMemHostRegister", [&] {
    Context& context = usable_context();
    forbid_unsafe_call();
    require(state().machine.host_register, CUDA_ERROR_NOT_SUPPORTED);
    require(pointer != nullptr && bytes > 0 && bytes <= kAddressBytes);
    require((flags & ~kRegistrationFlags) == 0);
    require((flags & CU_MEMHOSTREGISTER_READ_ONLY) == 0, CUDA_ERROR_NOT_SUPPORTED);
    for_each_host_range(address_of(pointer), bytes, [](const HostRange& range, auto...) {
      throw Failure{range.registered ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                     : CUDA_ERROR_INVALID_VALUE};
    });
    require(is_mapped_on_host(address_of(pointer), bytes));
    add_range(pointer, bytes, context, flags, true);
  });
}

WARMPOOL_SIM_API CUresult cuMemHostUnregister(void* pointer) {
  return locked_call("cuMemHostUnregister", [&] {
    require(pointer != nullptr);
    wait_and_end(pointer, find_registration);
  });
}

WARMPOOL_SIM_API CUresult cuMemHostGetFlags(unsigned* flags, void* pointer) {
  return locked_call("cuMemHostGetFlags", [&] {
    const HostRange& range = find_range(pointer);
    require(!range.registered);
    // With unified addressing all pinned memory is mapped, asked for or not.
    required(flags) = range.flags | CU_MEMHOSTALLOC_DEVICEMAP;
  });
}

WARMPOOL_SIM_API CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* pointer,
                                                       unsigned flags) {
  return locked_call("cuMemHostGetDevicePointer", [&] {
    find_range(pointer);
    require(flags == 0);
    required(address) = address_of(pointer);
  });
}

}  // namespace warmpool::sim
