// Questions about memory get the answers that they would get without the pool.
#include "preload/driver_pools/keeper.hpp"
#include "preload/handlers/handlers.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/quota/quotas.hpp"
#include "preload/report/observer.hpp"

namespace warmpool::preload {
namespace {

std::optional<service::Block> pooled_block(CUdeviceptr address) {
  return serving() ? service::block_around(address) : std::nullopt;
}

// The block is looked up only for the attributes that need it.
void correct(CUpointer_attribute attribute, void* data, CUdeviceptr address) {
  const bool is_start = attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR;
  const bool is_size = attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE;
  const bool is_id = attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID;
  if (data == nullptr || !(is_start || is_size || is_id)) return;
  const auto block = pooled_block(address);
  if (!block) return;
  if (is_start) *static_cast<CUdeviceptr*>(data) = block->begin;
  if (is_size) *static_cast<std::size_t*>(data) = block->bytes;
  if (is_id) *static_cast<unsigned long long*>(data) = block->id;
}

}  // namespace

CUresult get_info(Real<PFN_cuMemGetInfo_v3020> real, std::size_t* free_bytes,
                  std::size_t* total_bytes) {
  if (!serving()) return real.call(free_bytes, total_bytes);
  if (free_bytes != nullptr) driver_pools::before_counting_free_memory();
  std::size_t unasked = 0;
  std::size_t& total = total_bytes != nullptr ? *total_bytes : unasked;
  const CUresult result = real.call(free_bytes, &total);
  if (result != CUDA_SUCCESS) return result;
  total = quota::total_as_told(total);
  if (free_bytes != nullptr) *free_bytes = service::free_bytes(*free_bytes, total);
  return result;
}

CUresult get_range(Real<PFN_cuMemGetAddressRange_v3020> real, CUdeviceptr* begin,
                   std::size_t* bytes, CUdeviceptr address) {
  const CUresult result = real.call(begin, bytes, address);
  if (result != CUDA_SUCCESS) return result;
  if (const auto block = pooled_block(address)) {
    if (begin != nullptr) *begin = block->begin;
    if (bytes != nullptr) *bytes = block->bytes;
  }
  return result;
}

CUresult get_attribute(Real<PFN_cuPointerGetAttribute_v4000> real, void* data,
                       CUpointer_attribute attribute, CUdeviceptr address) {
  const CUresult result = real.call(data, attribute, address);
  if (result == CUDA_SUCCESS) correct(attribute, data, address);
  return result;
}

CUresult get_attributes(Real<PFN_cuPointerGetAttributes_v7000> real, unsigned count,
                        CUpointer_attribute* attributes, void** data, CUdeviceptr address) {
  const CUresult result = real.call(count, attributes, data, address);
  if (result != CUDA_SUCCESS) return result;
  for (unsigned index = 0; index < count; ++index) correct(attributes[index], data[index], address);
  return result;
}

// The driver is not asked about a pooled block, which it may know only as registered memory.
CUresult get_pinned_flags(Real<PFN_cuMemHostGetFlags_v2030> real, unsigned* flags, void* pointer) {
  const auto block = pooled_block(reinterpret_cast<CUdeviceptr>(pointer));
  if (flags == nullptr || !block || block->kind != MemoryKind::pinned ||
      context_error() != CUDA_SUCCESS) {
    return real.call(flags, pointer);
  }
  *flags = block->pinned_flags;
  return CUDA_SUCCESS;
}

CUresult register_memory(Real<PFN_cuMemHostRegister_v6050> real, void* pointer, std::size_t bytes,
                         unsigned flags) {
  const service::Answer refusal = serving() ? service::before_registration(pointer) : std::nullopt;
  return refusal ? *refusal : retry(real, pointer, bytes, flags);
}

CUresult unregister(Real<PFN_cuMemHostUnregister_v4000> real, void* pointer) {
  const service::Answer refusal = serving() ? service::before_registration(pointer) : std::nullopt;
  return refusal ? *refusal : real.call(pointer);
}

// The driver takes only zero or the size of its own allocation, which may be larger than the block.
CUresult attach_managed(Real<PFN_cuStreamAttachMemAsync_v6000> real, CUstream stream,
                        CUdeviceptr address, std::size_t bytes, unsigned flags) {
  const auto block = pooled_block(address);
  return advise(real, stream, address, block && block->bytes == bytes ? 0 : bytes, flags);
}

CUresult export_block(Real<PFN_cuIpcGetMemHandle_v4010> real, CUipcMemHandle* handle,
                      CUdeviceptr address) {
  if (serving()) {
    if (const auto refusal = service::before_export(address)) return *refusal;
  } else {
    observer::never_reuse(address);
  }
  return real.call(handle, address);
}

CUresult export_range(Real<PFN_cuMemGetHandleForAddressRange_v11070> real, void* handle,
                      CUdeviceptr address, std::size_t bytes, CUmemRangeHandleType type,
                      unsigned long long flags) {
  serving() ? service::never_reuse(address) : observer::never_reuse(address);
  return real.call(handle, address, bytes, type, flags);
}

CUresult set_attribute(Real<PFN_cuPointerSetAttribute_v6000> real, const void* value,
                       CUpointer_attribute attribute, CUdeviceptr address) {
  serving() ? service::never_reuse(address) : observer::never_reuse(address);
  return real.call(value, attribute, address);
}

}  // namespace warmpool::preload
