#include "sim/calls/managed.hpp"

#include <sys/mman.h>

#include "sim/calls/advice.hpp"
#include "sim/calls/allocations.hpp"
#include "sim/calls/captures.hpp"
#include "sim/calls/contexts.hpp"
#include "sim/calls/streams.hpp"
#include "sim/checker/late_copies.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/chunks.hpp"
#include "sim/machine/host_ranges.hpp"

namespace warmpool::sim {
namespace {

CUdeviceptr map_managed(std::size_t bytes) {
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(mapped != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return address_of(mapped);
}

void unmap_managed(CUdeviceptr address, std::size_t bytes) {
  forget_advice(address, bytes);
  munmap(to_handle<void*>(address), bytes);
}

// Small blocks share pages, and so share advice, as the real driver's do.
CUdeviceptr take_managed(Context& context, std::size_t bytes) {
  if (bytes > kLargestInChunk) return map_managed(bytes);
  if (const auto address = take_from_chunks(context.managed_chunks, bytes)) return *address;
  return add_chunk(context.managed_chunks, map_managed(kGranularity), bytes);
}

void give_managed(const HostEntry& entry) {
  const auto& [address, block] = entry;
  drop_late_copies(address, block.bytes);
  if (block.bytes > kLargestInChunk) {
    unmap_managed(address, block.bytes);
  } else if (const auto empty = give_to_chunks(block.owner->managed_chunks, address, block.bytes)) {
    unmap_managed(*empty, kGranularity);
  }
}

const HostEntry& find_managed_block(CUdeviceptr address) {
  const HostEntry* entry = managed_at(address);
  if (entry == nullptr || entry->first != address) {
    reject("allocation", to_handle<void*>(address), CUDA_ERROR_INVALID_VALUE);
  }
  return *entry;
}

}  // namespace

void wait_and_free_managed(CUdeviceptr address) {
  Context& owner = *find_managed_block(address).second.owner;
  usable_context();
  forbid_unsafe_call();
  wait_to_free(owner);
  const HostEntry& entry = find_managed_block(address);
  check_idle(address, entry.second);
  give_managed(entry);
  state().memory.host_ranges.erase(address);
}

void free_managed(const Context& context) {
  std::erase_if(state().memory.host_ranges, [&](const HostEntry& entry) {
    if (entry.second.owner != &context || !entry.second.managed) return false;
    give_managed(entry);
    return true;
  });
}

WARMPOOL_SIM_API CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes,
                                            unsigned flags) {
  return locked_call("cuMemAllocManaged", [&] {
    Context& context = usable_context();
    forbid_unsafe_call();
    require(state().machine.managed_memory, CUDA_ERROR_NOT_SUPPORTED);
    require(address != nullptr && bytes > 0);
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    *address = take_managed(context, bytes);
    HostRange& block = state().memory.host_ranges[*address];
    block.bytes = bytes;
    block.owner = &context;
    block.flags = flags;
    block.managed = true;
    block.attachment.flag = flags;
  });
}

WARMPOOL_SIM_API CUresult cuStreamAttachMemAsync(CUstream handle, CUdeviceptr address,
                                                 std::size_t bytes, unsigned flags) {
  return locked_call("cuStreamAttachMemAsync", [&] {
    Stream& stream = stream_for_work(handle);
    forbid_capture_on(stream);
    auto& [begin, block] = required(managed_at(address));
    require(address == begin && (bytes == 0 || bytes == block.bytes));
    require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
            (flags == CU_MEM_ATTACH_SINGLE && !is_legacy(stream)));
    queue_tick(stream);
    block.attachment = {flags, &stream, stream.id.get()};
  });
}

}  // namespace warmpool::sim
