// Memory that other processes can use: pages by descriptor, and cuMemAlloc blocks by IPC handle.
#include <unistd.h>

#include <cstring>

#include "sim/calls/contexts.hpp"
#include "sim/calls/devices.hpp"
#include "sim/checker/work.hpp"
#include "sim/machine/regions.hpp"

namespace warmpool::sim {
namespace {

const SharedBytes& share(Physical& physical) {
  if (physical.contents.shared() == nullptr) {
    physical.contents.move_to(
        SharedBytes::create(physical.bytes, find_device(physical.device).physical_index));
  }
  return *physical.contents.shared();
}

CUdevice visible_device(int physical_index) {
  const auto& devices = state().devices;
  const auto found = std::find_if(devices.begin(), devices.end(), [&](const Device& device) {
    return device.physical_index == physical_index;
  });
  require(found != devices.end(), CUDA_ERROR_INVALID_DEVICE);
  return static_cast<CUdevice>(found - devices.begin());
}

std::shared_ptr<Physical> adopt(std::unique_ptr<SharedBytes> bytes) {
  auto physical = std::make_shared<Physical>();
  physical->device = visible_device(bytes->physical_device());
  physical->bytes = bytes->size();
  physical->imported = true;
  physical->contents.move_to(std::move(bytes));
  return physical;
}

RegionEntry* opened_in(const Context& context, const SharedBytes::Name& name) {
  for (RegionEntry& entry : state().memory.regions) {
    const Region& region = entry.second;
    if (region.owner == &context && region.opens > 0 &&
        region.physical->contents.shared()->name() == name) {
      return &entry;
    }
  }
  return nullptr;
}

RegionEntry& open_in(Context& context, const SharedBytes::Name& name) {
  auto physical = adopt(SharedBytes::open(name));
  require(physical->device == context.device.get() || state().machine.peer_access,
          CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  // Opening enables peer access, so the block is as good as the context's own.
  physical->device = context.device.get();
  Memory& memory = state().memory;
  const auto address = memory.addresses.take(round_up(physical->bytes, kGranularity), kGranularity);
  if (!address) throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
  RegionEntry& entry = *memory.regions.try_emplace(*address).first;
  entry.second.owner = &context;
  entry.second.physical = std::move(physical);
  return entry;
}

}  // namespace

WARMPOOL_SIM_API CUresult cuMemExportToShareableHandle(void* descriptor,
                                                       CUmemGenericAllocationHandle handle,
                                                       CUmemAllocationHandleType type,
                                                       unsigned long long flags) {
  return locked_call("cuMemExportToShareableHandle", [&] {
    const auto physical = find_physical(handle);
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0 && physical->exportable);
    int& result = required(static_cast<int*>(descriptor));
    result = share(*physical).new_descriptor();
  });
}

WARMPOOL_SIM_API CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle,
                                                         void* descriptor,
                                                         CUmemAllocationHandleType type) {
  return locked_call("cuMemImportFromShareableHandle", [&] {
    const Machine& machine = state().machine;
    require(machine.virtual_memory && machine.posix_descriptors, CUDA_ERROR_NOT_SUPPORTED);
    require(handle != nullptr && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    const auto number = static_cast<int>(reinterpret_cast<std::intptr_t>(descriptor));
    auto physical = adopt(SharedBytes::open(number));
    *handle = new_id();
    state().memory.handles[*handle] = std::move(physical);
  });
}

WARMPOOL_SIM_API CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return locked_call("cuIpcGetMemHandle", [&] {
    usable_context();
    const RegionEntry* entry = region_at(address);
    if (entry == nullptr) return CUDA_ERROR_INVALID_VALUE;
    require(entry->second.owner != nullptr && entry->second.opens == 0);
    required(handle) = {};
    const SharedBytes::Name& name = share(*entry->second.physical).name();
    std::memcpy(handle->reserved, &name, sizeof name);
    return CUDA_SUCCESS;
  });
}

WARMPOOL_SIM_API CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* address, CUipcMemHandle handle,
                                                unsigned flags) {
  return locked_call("cuIpcOpenMemHandle", [&] {
    Context& context = usable_context();
    require(address != nullptr && flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    SharedBytes::Name name;
    std::memcpy(static_cast<void*>(&name), handle.reserved, sizeof name);
    require(name.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
    RegionEntry* entry = opened_in(context, name);
    if (entry == nullptr) entry = &open_in(context, name);
    ++entry->second.opens;
    *address = entry->first;
  });
}

WARMPOOL_SIM_API CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return locked_call("cuIpcCloseMemHandle", [&] {
    usable_context();
    Memory& memory = state().memory;
    const auto found = memory.regions.find(address);
    if (found == memory.regions.end() || found->second.opens == 0) {
      reject("imported allocation", to_handle<void*>(address), CUDA_ERROR_INVALID_VALUE);
    }
    if (--found->second.opens > 0) return;
    check_idle(address, found->second);
    memory.addresses.give(address, round_up(found->second.physical->bytes, kGranularity));
    memory.regions.erase(found);
  });
}

}  // namespace warmpool::sim
