// What the driver says about an address.
#include <iterator>

#include "sim/machine/host_ranges.hpp"
#include "sim/machine/regions.hpp"

namespace warmpool::sim {
namespace {

// The default values describe an address that the driver does not know.
struct Description {
  unsigned type = 0;
  CUcontext context = nullptr;
  int device = CU_DEVICE_INVALID;
  CUdeviceptr address = 0;
  CUdeviceptr range_start = 0;
  std::size_t range_bytes = 0;
  Region* region = nullptr;
  bool managed = false;

  [[nodiscard]] bool is_on_host() const { return type == CU_MEMORYTYPE_HOST || managed; }
};

Description describe(CUdeviceptr address) {
  if (const HostEntry* entry = host_range_at(address)) {
    const Context& owner = *entry->second.owner;
    return {.type = entry->second.managed ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
            .context = owner.handle,
            .device = owner.device.get(),
            .address = address,
            .range_start = entry->first,
            .range_bytes = entry->second.bytes,
            .managed = entry->second.managed};
  }
  RegionEntry* entry = region_at(address);
  if (entry == nullptr) return {};
  Region& region = entry->second;
  Description found{.type = CU_MEMORYTYPE_DEVICE,
                    .device = region.physical->device,
                    .address = address,
                    .range_start = entry->first,
                    .range_bytes = region.physical->bytes,
                    .region = &region};
  if (region.owner != nullptr) {
    found.context = region.owner->handle;
  } else {
    const auto reservation = std::prev(state().memory.reservations.upper_bound(address));
    found.range_start = reservation->first;
    found.range_bytes = reservation->second;
  }
  return found;
}

template <class Value>
void put(void* data, Value value) {
  required(static_cast<Value*>(data)) = value;
}

// The attributes that need a region are simulated only for device memory.
Region& region_of(const Description& found) {
  if (found.region == nullptr) throw Failure{CUDA_ERROR_NOT_SUPPORTED};
  return *found.region;
}

unsigned long long buffer_id_of(Region& region) {
  static std::uint64_t last = 0;
  if (region.buffer_id == 0) region.buffer_id = ++last;
  return region.buffer_id;
}

void answer(const Description& found, CUpointer_attribute attribute, void* data) {
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return put(data, found.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put(data, found.type);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return put(data, found.address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return put(data, to_handle<void*>(found.is_on_host() ? found.address : 0));
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return put(data, found.managed ? 1U : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return put(data, found.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return put(data, found.range_start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return put(data, found.range_bytes);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return put(data, buffer_id_of(region_of(found)));
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return put(data, region_of(found).sync_memops ? 1U : 0U);
    default:
      throw Failure{CUDA_ERROR_NOT_SUPPORTED};
  }
}

}  // namespace

WARMPOOL_SIM_API CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute,
                                                CUdeviceptr address) {
  return locked_call("cuPointerGetAttribute", [&] {
    const Description found = describe(address);
    require(found.type != 0);
    require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || found.is_on_host());
    answer(found, attribute, data);
  });
}

WARMPOOL_SIM_API CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute,
                                                CUdeviceptr address) {
  return locked_call("cuPointerSetAttribute", [&] {
    const Description found = describe(address);
    require(found.type != 0 && value != nullptr && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    region_of(found).sync_memops = *static_cast<const unsigned*>(value) != 0;
  });
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's signature.
WARMPOOL_SIM_API CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes,
                                                 void** data, CUdeviceptr address) {
  return locked_call("cuPointerGetAttributes", [&] {
    require(count > 0 && attributes != nullptr && data != nullptr);
    const Description found = describe(address);
    for (unsigned index = 0; index < count; ++index) answer(found, attributes[index], data[index]);
  });
}

}  // namespace warmpool::sim
