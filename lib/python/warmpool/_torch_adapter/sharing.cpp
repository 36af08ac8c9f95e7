// Tensors in other processes and on other devices.
#include <string_view>

#include "allocator.hpp"

namespace warmpool::python {
namespace {

// No handle of PyTorch's own begins like this.
constexpr std::string_view kHandlePrefix = "warmpool";

}  // namespace

void* Allocator::getBaseAllocation(void* data, size_t* bytes) {
  const std::optional<Block> block = find(data);
  if (!block) return native_.getBaseAllocation(data, bytes);
  if (bytes != nullptr) *bytes = rounded(block->bytes);
  return data;
}

caching::ShareableHandle Allocator::shareIpcHandle(void* data) {
  void* const base = bridge_.owns(data) ? data : native_.getBaseAllocation(data, nullptr);
  if (!bridge_.owns(base)) return native_.shareIpcHandle(data);
  std::string exported(kExportedBytes, '\0');
  // The caller has made the storage's device current.
  check(bridge_.export_block(c10::cuda::current_device(), base, exported.data()));
  return {static_cast<char*>(data) - static_cast<char*>(base),
          std::string(kHandlePrefix) + exported};
}

std::shared_ptr<void> Importer::getIpcDevPtr(std::string handle) {
  if (handle.size() != kHandlePrefix.size() + kExportedBytes ||
      handle.compare(0, kHandlePrefix.size(), kHandlePrefix) != 0) {
    return native_.getIpcDevPtr(std::move(handle));
  }
  // The block is mapped for the current context, which the runtime sets only when it needs one.
  C10_CUDA_CHECK(cudaSetDevice(c10::cuda::current_device()));
  void* data = nullptr;
  check(bridge_.import_block(handle.data() + kHandlePrefix.size(), &data));
  return {data, [this](void* imported) { bridge_.close_imported_block(imported); }};
}

void Allocator::enablePeerAccess(DeviceIndex device, DeviceIndex owner) {
  native_.enablePeerAccess(device, owner);
  check(bridge_.enable_peer_access(owner, device));
}

// Between devices that are not peers, only the call that names both can copy mapped memory.
cudaError_t Allocator::memcpyAsync(void* to, int to_device, const void* from, int from_device,
                                   size_t bytes, cudaStream_t stream, bool peers) {
  return peers || to_device == from_device
             ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream)
             : cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, stream);
}

}  // namespace warmpool::python
