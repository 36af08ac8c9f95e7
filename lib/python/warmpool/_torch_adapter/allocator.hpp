// PyTorch's CUDA allocator, served by the default pools.
#pragma once

#include <deque>

#include "private_pools.hpp"
#include "runtime.hpp"

namespace warmpool::python {

// PyTorch's own allocator, which can also open the tensors that a pooled process has sent.
class Importer : public Forwarder {
 public:
  Importer(caching::CUDAAllocator& native, const Bridge& bridge)
      : Forwarder(native), bridge_(bridge) {}

  std::shared_ptr<void> getIpcDevPtr(std::string handle) override;

 protected:
  void check(int code) const { TORCH_CHECK(code == 0, bridge_.last_error()); }

  const Bridge& bridge_;
};

class Allocator final : public Importer {
 public:
  Allocator(caching::CUDAAllocator& native, const Bridge& bridge)
      : Importer(native, bridge), runtime_(bridge) {}

  // allocator.cpp
  std::string name() override { return "warmpool"; }
  void init(int devices) override;
  void enable(bool value) override;
  c10::DataPtr allocate(size_t bytes) override;
  c10::DeleterFnPtr raw_deleter() const override;
  void* raw_alloc(size_t bytes) override;
  void* raw_alloc_with_stream(size_t bytes, cudaStream_t stream) override;
  void raw_delete(void* data) override;
  using Forwarder::recordStream;
  void recordStream(const c10::DataPtr& block, c10::cuda::CUDAStream stream) override;
  void emptyCache(MempoolId_t pool) override;
  void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override;
  void lend(void* data, cudaStream_t stream);
  void free_what_waits();

  // graphs.cpp
  void beginAllocateToPool(DeviceIndex device, MempoolId_t pool, StreamFilter filter) override;
  void endAllocateToPool(DeviceIndex device, MempoolId_t pool) override;
  void createOrIncrefPool(DeviceIndex device, MempoolId_t pool,
                          std::shared_ptr<caching::CUDAAllocator> source) override;
  void releasePool(DeviceIndex device, MempoolId_t pool) override;
  caching::CheckpointDelta setCheckpointPoolState(
      DeviceIndex device, std::shared_ptr<caching::AllocatorState> state) override;
#if TORCH_VERSION_MINOR >= 13
  void markCaptureBegin(DeviceIndex device) override;
  void markCaptureEnd(DeviceIndex device) override;
#endif

  // figures.cpp
  caching::DeviceStats getDeviceStats(DeviceIndex device) override;
  void resetAccumulatedStats(DeviceIndex device) override;
  void resetPeakStats(DeviceIndex device) override;
  double getMemoryFraction(DeviceIndex device) override;
  void setMemoryFraction(double fraction, DeviceIndex device) override;
  void cacheInfo(DeviceIndex device, size_t* largest) override;
  caching::SnapshotInfo snapshot(MempoolId_t pool, bool with_traces) override;
  void recordHistory(bool enabled, caching::CreateContextFn recorder, size_t most_entries,
                     caching::RecordContext when, bool clear,
                     const std::vector<std::string>& skipped) override;

  // sharing.cpp
  void* getBaseAllocation(void* data, size_t* bytes) override;
  caching::ShareableHandle shareIpcHandle(void* data) override;
  void enablePeerAccess(DeviceIndex device, DeviceIndex owner) override;
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t bytes,
                          cudaStream_t stream, bool peers) override;

 private:
  struct Device {
    Device(caching::CUDAAllocator& native, const Bridge& bridge, DeviceIndex index)
        : pools(native, bridge, index) {}

    PrivatePools pools;
    std::atomic<bool> used = false;
    std::atomic<double> fraction = 1.0;
    std::atomic<int64_t> retries = 0;
    std::atomic<int64_t> refusals = 0;
    // PyTorch can reset its peak, and the pool cannot, so a peak is kept here. `mutex_` guards
    // both.
    size_t peak_reserved = 0;
    size_t pools_peak_seen = 0;
  };

  Device& of(int device);
  [[nodiscard]] bool any_routes() const;

  void* take(Block block);
  void* try_to_take(Block block, std::string& refusal);
  [[noreturn]] void refuse(const Block& block, const std::string& refusal);
  void count_private_pools();
  PoolFigures read_figures(int device);
  void tell_profiler(const Block& block, int sign);

  TorchRuntime runtime_;
  // These two are set by `init`, before any other call.
  std::deque<Device> devices_;
  std::optional<BlockTracker> tracker_;
  std::mutex mutex_;  // No other lock is taken under it.
  std::vector<caching::OutOfMemoryObserver> observers_;
};

}  // namespace warmpool::python
