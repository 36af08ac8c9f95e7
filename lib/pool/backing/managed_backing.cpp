// The backing of managed memory. Each block is its own cuMemAllocManaged, because CUDA attaches
// only whole allocations to a stream.
#include "memory/host.hpp"
#include "pool/backing/backings.hpp"
#include "pool/backing/whole_backing.hpp"

namespace warmpool {
namespace {

CUresult take_managed_memory(CUdeviceptr* address, std::size_t bytes) noexcept {
  return driver::api().mem_alloc_managed(address, bytes, CU_MEM_ATTACH_GLOBAL);
}

// Only a device without concurrent access heeds the stream to which a block is attached.
bool attachments_matter() {
  for (int device = 0; device < driver::loaded()->devices; ++device) {
    if (!driver::Context{.device = device}.has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS))
      return true;
  }
  return false;
}

void withdraw_advice(Extent block, CUmem_advise unset, CUdevice device) {
  const CUresult result = driver::api().mem_advise(number(block.begin), block.size, unset, device);
  // Where the driver refuses to withdraw advice for these reasons, it has refused to take it too.
  if (result != CUDA_ERROR_INVALID_DEVICE && result != CUDA_ERROR_NOT_SUPPORTED)
    driver::check(result, "clear a managed block's advice");
}

class ManagedBacking final : public WholeBacking {
 public:
  explicit ManagedBacking(const BackingSite& site)
      : WholeBacking(site,
                     {.allocate = take_managed_memory, .call = DriverCall::mem_alloc_managed}) {}

  // Advice holds for whole pages of the host, so a smaller block would share its neighbours'.
  [[nodiscard]] Request request_for(Bytes bytes, Bytes alignment) const noexcept override {
    return {block_size_for(round_up(bytes, host::page_size())), alignment};
  }

  // Blocks of other sizes cannot be merged, and no device capacity limits how many pile up. So they
  // go back before the pool passes its bound, although that waits for the device.
  Extent grow(const Request& request, const std::shared_ptr<StreamHeap>& stream,
              const Leeway& leeway) override {
    if (leeway.means == Means::wait_for_device)
      release({std::max(left_of(leeway.preferred, request.padded()), parts_.warm())});
    return WholeBacking::grow(request, stream, leeway);
  }

  // The advice is always withdrawn. Querying it first would be far cheaper, but a query cannot tell
  // a block with no advice from one that has advice on some of its pages.
  void renew(Extent block) override {
    const driver::Scope scope(parts_.context.handle);
    withdraw_advice(block, CU_MEM_ADVISE_UNSET_READ_MOSTLY, CU_DEVICE_CPU);
    withdraw_advice(block, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, CU_DEVICE_CPU);
    withdraw_advice(block, CU_MEM_ADVISE_UNSET_ACCESSED_BY, CU_DEVICE_CPU);
    for (int device = 0; device < driver::loaded()->devices; ++device)
      withdraw_advice(block, CU_MEM_ADVISE_UNSET_ACCESSED_BY, device);
    if (attachments_matter_) attach_globally(blocks_.allocation_of(block.begin).begin);
  }

 private:
  void attach_globally(Address allocation) {
    CUstream stream = blocks_.own_stream();
    const char* const action = "detach a managed block from its stream";
    driver::check(
        driver::api().stream_attach_mem(stream, number(allocation), 0, CU_MEM_ATTACH_GLOBAL),
        action);
    driver::check(driver::api().stream_synchronize(stream), action);
  }

  const bool attachments_matter_ = attachments_matter();
};

}  // namespace

std::unique_ptr<BackingStore> make_managed_backing(BackingSite& site) {
  return std::make_unique<ManagedBacking>(site);
}

}  // namespace warmpool
