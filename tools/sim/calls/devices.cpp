#include "sim/calls/devices.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "sim/checker/violations.hpp"
#include "sim/machine/environment.hpp"
#include "sim/machine/state.hpp"

namespace warmpool::sim {
namespace {

struct Discovery {
  std::optional<std::string> visible_list;
  std::vector<Context*> primaries;  // Kept across restarts, as a reset keeps the handle.
};

Discovery& discovery() {
  static auto* const instance = new Discovery;
  return *instance;
}

Context* primary_context(std::size_t ordinal) {
  auto& primaries = discovery().primaries;
  if (ordinal == primaries.size()) {
    Context& context = state().contexts.take();
    context.device.set(static_cast<CUdevice>(ordinal));
    context.primary.set(true);
    primaries.push_back(&context);
  }
  return primaries[ordinal];
}

int attribute_of(const Device& device, CUdevice_attribute attribute) {
  constexpr int kHostAllocDmaBufSupported = 146;  // CUDA 12's headers have no name for it.
  if (static_cast<int>(attribute) == kHostAllocDmaBufSupported)
    return state().machine.host_dma_bufs ? 1 : 0;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return state().machine.virtual_memory ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
      return state().machine.virtual_memory && state().machine.posix_descriptors ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
      return state().machine.virtual_memory && state().machine.rdma ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
      return state().machine.host_register ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES:
      return state().machine.host_page_tables ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
      return state().machine.managed_memory ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
      return state().machine.managed_memory && state().machine.concurrent_managed_access ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
      return 1;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 9;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return 132;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    case CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT:
      return 32;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT:
      return 512;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
      return device.physical_index + 1;
    // An address that no machine is expected to have, so that sysfs says nothing about the device.
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
      return 0xfffe;
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
      return 0x1f;
    default:
      return 0;
  }
}

}  // namespace

Device& find_device(CUdevice device) {
  const auto ordinal = static_cast<std::size_t>(device);
  require(ordinal < state().devices.size(), CUDA_ERROR_INVALID_DEVICE);
  return state().devices[ordinal];
}

void discover_devices() {
  auto& devices = state().devices;
  devices.clear();
  const int present = std::min(state().machine.devices, kMostDevices);
  for (const int index : visible_devices(discovery().visible_list, present)) {
    devices.push_back({.physical_index = index, .primary = primary_context(devices.size())});
  }
}

void charge(CUdevice device, std::size_t bytes) {
  std::size_t& used = find_device(device).used_bytes;
  require(bytes <= state().machine.device_bytes - used, CUDA_ERROR_OUT_OF_MEMORY);
  used += bytes;
}

void refund(CUdevice device, std::size_t bytes) { find_device(device).used_bytes -= bytes; }

WARMPOOL_SIM_API CUresult cuInit(unsigned flags) {
  return locked_call("cuInit", [&] {
    require(flags == 0);
    if (!is_initialized()) {
      discovery().visible_list = variable("CUDA_VISIBLE_DEVICES");
      discover_devices();
    }
    require(!state().devices.empty(), CUDA_ERROR_NO_DEVICE);
    if (!is_initialized()) watch_for_forks();
    set_initialized();
  });
}

WARMPOOL_SIM_API CUresult cuDriverGetVersion(int* version) {
  return locked_call("cuDriverGetVersion",
                     [&] { required(version) = state().machine.driver_version; });
}

WARMPOOL_SIM_API CUresult cuDeviceGetCount(int* count) {
  return locked_call("cuDeviceGetCount",
                     [&] { required(count) = static_cast<int>(state().devices.size()); });
}

WARMPOOL_SIM_API CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return locked_call("cuDeviceGet", [&] {
    find_device(ordinal);
    required(device) = ordinal;
  });
}

WARMPOOL_SIM_API CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return locked_call("cuDeviceGetName", [&] {
    require(name != nullptr && length > 0);
    std::snprintf(name, static_cast<std::size_t>(length), "Simulated GPU %d",
                  find_device(device).physical_index);
  });
}

WARMPOOL_SIM_API CUresult cuDeviceTotalMem_v2(std::size_t* bytes, CUdevice device) {
  return locked_call("cuDeviceTotalMem", [&] {
    find_device(device);
    required(bytes) = state().machine.device_bytes;
  });
}

WARMPOOL_SIM_API CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute,
                                               CUdevice device) {
  return locked_call("cuDeviceGetAttribute",
                     [&] { required(value) = attribute_of(find_device(device), attribute); });
}

WARMPOOL_SIM_API CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return locked_call("cuDeviceGetUuid", [&] {
    const int index = find_device(device).physical_index;
    std::memcpy(required(uuid).bytes, "warmpool-sim-gpu", sizeof(CUuuid));
    // The index comes early, because a UUID is abbreviated to its first four bytes.
    uuid->bytes[3] = static_cast<char>(index);
  });
}

WARMPOOL_SIM_API CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return cuDeviceGetUuid_v2(uuid, device);
}

WARMPOOL_SIM_API CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return locked_call("cuDeviceCanAccessPeer", [&] {
    const bool distinct = &find_device(device) != &find_device(peer);
    required(can) = distinct && state().machine.peer_access ? 1 : 0;
  });
}

}  // namespace warmpool::sim
