// Arrays and virtual memory go to the driver, and count against the quota.
#include "preload/handlers/unpooled.hpp"

#include "preload/quota/array_bytes.hpp"
#include "preload/quota/ledger.hpp"

namespace warmpool::preload {
namespace {

ledger::Key key_of_array(const void* array) { return {ledger::Sort::array, number_of(array)}; }

template <typename Array, typename Call>
CUresult counted_array(const Array* array, const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels,
                       Call call) {
  if (array == nullptr) return call();
  const Bytes bytes = ledger::rounded(quota::array_bytes(shape, levels));
  const auto key = [&] { return key_of_array(*array); };
  return noting_failure(ledger::allocate_counted(std::nullopt, bytes, call, key), bytes);
}

}  // namespace

CUresult create_array(Real<PFN_cuArrayCreate_v3020> real, CUarray* array,
                      const CUDA_ARRAY_DESCRIPTOR* shape) {
  const auto full_shape = [&] {
    return CUDA_ARRAY3D_DESCRIPTOR{shape->Width,  shape->Height,      0,
                                   shape->Format, shape->NumChannels, 0};
  };
  const auto call = [&] { return count<Kind::array>(real, array, shape); };
  return quota::applies() && shape != nullptr ? counted_array(array, full_shape(), 1, call)
                                              : call();
}

CUresult create_array(Real<PFN_cuArray3DCreate_v3020> real, CUarray* array,
                      const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  const auto call = [&] { return count<Kind::array>(real, array, shape); };
  return quota::applies() && shape != nullptr ? counted_array(array, *shape, 1, call) : call();
}

CUresult create_array(Real<PFN_cuMipmappedArrayCreate_v5000> real, CUmipmappedArray* array,
                      const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  const auto call = [&] { return count<Kind::array>(real, array, shape, levels); };
  return quota::applies() && shape != nullptr ? counted_array(array, *shape, levels, call) : call();
}

CUresult destroy_array(Real<PFN_cuArrayDestroy_v2000> real, CUarray array) {
  return ledger::release(key_of_array(array), [&] { return real.call(array); });
}

CUresult destroy_array(Real<PFN_cuMipmappedArrayDestroy_v5000> real, CUmipmappedArray array) {
  return ledger::release(key_of_array(array), [&] { return real.call(array); });
}

CUresult create_memory(Real<PFN_cuMemCreate_v10020> real, CUmemGenericAllocationHandle* handle,
                       std::size_t bytes, const CUmemAllocationProp* properties,
                       unsigned long long flags) {
  const auto call = [&] {
    return count<Kind::virtual_memory>(real, handle, bytes, properties, flags);
  };
  if (!quota::applies() || handle == nullptr || properties == nullptr ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
    return call();
  const auto key = [&] { return ledger::Key{ledger::Sort::handle, *handle}; };
  const int device = properties->location.id;
  return noting_failure(ledger::allocate_counted(device, bytes, call, key), bytes, device);
}

CUresult retain_memory(Real<PFN_cuMemRetainAllocationHandle_v11000> real,
                       CUmemGenericAllocationHandle* handle, void* address) {
  const CUresult result = real.call(handle, address);
  if (quota::applies() && result == CUDA_SUCCESS)
    ledger::note_retained(*handle, number_of(address));
  return result;
}

CUresult release_memory(Real<PFN_cuMemRelease_v10020> real, CUmemGenericAllocationHandle handle) {
  return ledger::release({ledger::Sort::handle, handle}, [&] { return real.call(handle); });
}

CUresult map_memory(Real<PFN_cuMemMap_v10020> real, CUdeviceptr address, std::size_t bytes,
                    std::size_t offset, CUmemGenericAllocationHandle handle,
                    unsigned long long flags) {
  const CUresult result = retry(real, address, bytes, offset, handle, flags);
  if (quota::applies() && result == CUDA_SUCCESS) ledger::note_mapping(handle, address, bytes);
  return result;
}

CUresult unmap_memory(Real<PFN_cuMemUnmap_v10020> real, CUdeviceptr address, std::size_t bytes) {
  return ledger::release(
      {ledger::Sort::mapping, address}, [&] { return real.call(address, bytes); }, bytes);
}

CUresult get_total(Real<PFN_cuDeviceTotalMem_v3020> real, std::size_t* bytes, CUdevice device) {
  const CUresult result = real.call(bytes, device);
  if (result == CUDA_SUCCESS) *bytes = quota::total_as_told(*bytes);
  return result;
}

}  // namespace warmpool::preload
