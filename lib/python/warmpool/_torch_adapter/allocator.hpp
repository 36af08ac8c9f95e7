// PyTorch's CUDA allocator, served by the default pools.
#pragma once

#include <deque>

#include "history.hpp"
#include "pinned_allocator.hpp"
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
  void check(int code) const { check_call(bridge_, code); }

  const Bridge& bridge_;
};

class Allocator final : public Importer {
 public:
  // Never destroyed: tensors outlive every static object.
  static inline Allocator* installed = nullptr;

  Allocator(caching::CUDAAllocator& native, const Bridge& bridge, PinnedAllocator& pinned)
      : Importer(native, bridge), runtime_(bridge), pinned_(pinned) {}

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
  void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override;

  // snapshots.cpp
  caching::SnapshotInfo snapshot(MempoolId_t pool, bool with_traces) override;
  void recordHistory(bool enabled, CreateContextFn recorder, size_t most_entries,
                     RecordContext when, bool clear,
                     const std::vector<std::string>& skipped) override;
  void pushCompileContext(std::string& context) override;
  void popCompileContext() override;
  void setUserMetadata(const std::string& text) override;
#if TORCH_VERSION_MINOR >= 12
  Stack getContextForPointer(const void* data) override;
#endif
#if TORCH_VERSION_MINOR >= 14
  void annotateMemory(const void* data, const std::string& text) override;
#endif

  // sharing.cpp
  void* getBaseAllocation(void* data, size_t* bytes) override;
  caching::ShareableHandle shareIpcHandle(void* data) override;
  void enablePeerAccess(DeviceIndex device, DeviceIndex owner) override;
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t bytes,
                          cudaStream_t stream, bool peers) override;

 private:
  struct Device {
    Device(caching::CUDAAllocator& native, const Bridge& bridge, DeviceIndex index)
        : reserve(bridge, index), pools(native, bridge, reserve, index) {}

    Reserve reserve;
    PrivatePools pools;
    std::atomic<bool> used = false;
    std::atomic<int64_t> retries = 0;
    std::atomic<int64_t> refusals = 0;
  };

  Device& of(int device);
  [[nodiscard]] int device_count() const { return static_cast<int>(devices_.size()); }
  bool uses_private_pools();
  bool keeps_memory_for_capture(int device);
  std::optional<Block> find(const void* data);

  // These set the block's `data`.
  void* take(Block& block);
  bool try_to_take(Block& block);
  void take_after_shortage(Block& block);
  void take_once(Block& block, bool will_retry);

  void begin_capture(int device);
  void end_capture(int device);
  void end_failed_captures(int device);
  void count_private_pools();
  void tell_profiler(const Block& block, int sign);
  void tell_history_of_reserved(int device);
  void tell_of_shortage(const Block& block);

  // After `cacheInfo`, cuDNN's search asks for less and less until it gets a block. Those shortages
  // are not the pool's failures.
  static inline thread_local constinit bool is_searching_ = false;

  DeviceRuntime runtime_;
  PinnedAllocator& pinned_;
  // These two are set by `init`, before any other call.
  std::deque<Device> devices_;
  std::optional<BlockTracker> tracker_;
  History history_;
  std::atomic<bool> hears_private_pools_ = false;
  std::mutex mutex_;  // It guards the observers, and no other lock is taken under it.
  std::vector<caching::OutOfMemoryObserver> observers_;
};

}  // namespace warmpool::python
