// An allocator that passes every call on to PyTorch's own.
#pragma once

#include <c10/cuda/CUDACachingAllocator.h>
#include <torch/headeronly/version.h>

namespace warmpool::python {

namespace caching = c10::cuda::CUDACachingAllocator;
using c10::DeviceIndex;
using c10::MempoolId_t;
using StreamFilter = std::function<bool(cudaStream_t)>;

class Forwarder : public caching::CUDAAllocator {
 public:
  explicit Forwarder(caching::CUDAAllocator& native) : native_(native) {}

  c10::DataPtr allocate(size_t bytes) override { return native_.allocate(bytes); }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    native_.copy_data(to, from, bytes);
  }
  c10::DeleterFnPtr raw_deleter() const override { return native_.raw_deleter(); }
  void* raw_alloc(size_t bytes) override { return native_.raw_alloc(bytes); }
  void* raw_alloc_with_stream(size_t bytes, cudaStream_t stream) override {
    return native_.raw_alloc_with_stream(bytes, stream);
  }
  void raw_delete(void* block) override { native_.raw_delete(block); }
  void* getBaseAllocation(void* block, size_t* bytes) override {
    return native_.getBaseAllocation(block, bytes);
  }
  using caching::CUDAAllocator::recordStream;
  void recordStream(const c10::DataPtr& block, c10::cuda::CUDAStream stream) override {
    native_.recordStream(block, stream);
  }

  void init(int devices) override { native_.init(devices); }
  bool initialized() override { return native_.initialized(); }
  std::string name() override { return native_.name(); }
  void enable(bool value) override { native_.enable(value); }
  bool isEnabled() const override { return native_.isEnabled(); }
  double getMemoryFraction(DeviceIndex device) override {
    return native_.getMemoryFraction(device);
  }
  void setMemoryFraction(double fraction, DeviceIndex device) override {
    native_.setMemoryFraction(fraction, device);
  }
  void emptyCache(MempoolId_t pool) override { native_.emptyCache(pool); }
  void cacheInfo(DeviceIndex device, size_t* largest) override {
    native_.cacheInfo(device, largest);
  }
  std::vector<caching::StreamSegmentSize> getExpandableSegmentSizes(DeviceIndex device) override {
    return native_.getExpandableSegmentSizes(device);
  }

  caching::DeviceStats getDeviceStats(DeviceIndex device) override {
    return native_.getDeviceStats(device);
  }
  void resetAccumulatedStats(DeviceIndex device) override { native_.resetAccumulatedStats(device); }
  void resetPeakStats(DeviceIndex device) override { native_.resetPeakStats(device); }
  caching::SnapshotInfo snapshot(MempoolId_t pool, bool with_traces) override {
    return native_.snapshot(pool, with_traces);
  }
  bool isHistoryEnabled() override { return native_.isHistoryEnabled(); }
  void recordHistory(bool enabled, caching::CreateContextFn recorder, size_t most_entries,
                     caching::RecordContext when, bool clear,
                     const std::vector<std::string>& skipped) override {
    native_.recordHistory(enabled, recorder, most_entries, when, clear, skipped);
  }
  void recordAnnotation(const std::vector<std::pair<std::string, std::string>>& notes) override {
    native_.recordAnnotation(notes);
  }
  void pushCompileContext(std::string& context) override { native_.pushCompileContext(context); }
  void popCompileContext() override { native_.popCompileContext(); }
  void setUserMetadata(const std::string& text) override { native_.setUserMetadata(text); }
  std::string getUserMetadata() override { return native_.getUserMetadata(); }
  void attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) override {
    native_.attachOutOfMemoryObserver(std::move(observer));
  }
  void attachAllocatorTraceTracker(caching::AllocatorTraceTracker tracker) override {
    native_.attachAllocatorTraceTracker(std::move(tracker));
  }

  void beginAllocateToPool(DeviceIndex device, MempoolId_t pool, StreamFilter filter) override {
    native_.beginAllocateToPool(device, pool, std::move(filter));
  }
  void endAllocateToPool(DeviceIndex device, MempoolId_t pool) override {
    native_.endAllocateToPool(device, pool);
  }
  void createOrIncrefPool(DeviceIndex device, MempoolId_t pool,
                          std::shared_ptr<caching::CUDAAllocator> source) override {
    native_.createOrIncrefPool(device, pool, std::move(source));
  }
  void releasePool(DeviceIndex device, MempoolId_t pool) override {
    native_.releasePool(device, pool);
  }
  int getPoolUseCount(DeviceIndex device, MempoolId_t pool) override {
    return native_.getPoolUseCount(device, pool);
  }
  void setUseOnOOM(DeviceIndex device, MempoolId_t pool, bool use) override {
    native_.setUseOnOOM(device, pool, use);
  }
  void setNoSplit(DeviceIndex device, MempoolId_t pool) override {
    native_.setNoSplit(device, pool);
  }
  bool checkPoolLiveAllocations(DeviceIndex device, MempoolId_t pool,
                                const std::unordered_set<void*>& expected) override {
    return native_.checkPoolLiveAllocations(device, pool, expected);
  }
  std::shared_ptr<caching::AllocatorState> getCheckpointState(DeviceIndex device,
                                                              MempoolId_t pool) override {
    return native_.getCheckpointState(device, pool);
  }
  caching::CheckpointDelta setCheckpointPoolState(
      DeviceIndex device, std::shared_ptr<caching::AllocatorState> state) override {
    return native_.setCheckpointPoolState(device, std::move(state));
  }

  void enablePeerAccess(DeviceIndex device, DeviceIndex owner) override {
    native_.enablePeerAccess(device, owner);
  }
  cudaError_t memcpyAsync(void* to, int to_device, const void* from, int from_device, size_t bytes,
                          cudaStream_t stream, bool peers) override {
    return native_.memcpyAsync(to, to_device, from, from_device, bytes, stream, peers);
  }
  caching::ShareableHandle shareIpcHandle(void* block) override {
    return native_.shareIpcHandle(block);
  }
  std::shared_ptr<void> getIpcDevPtr(std::string handle) override {
    return native_.getIpcDevPtr(std::move(handle));
  }

#if TORCH_VERSION_MINOR >= 12
  std::shared_ptr<c10::GatheredContext> getContextForPointer(const void* block) override {
    return native_.getContextForPointer(block);
  }
  void attachOomRejectionObserver(caching::OomRejectionObserver observer) override {
    native_.attachOomRejectionObserver(std::move(observer));
  }
#endif
#if TORCH_VERSION_MINOR >= 13
  void markCaptureBegin(DeviceIndex device) override { native_.markCaptureBegin(device); }
  void markCaptureEnd(DeviceIndex device) override { native_.markCaptureEnd(device); }
  c10::DataPtr allocateWithAddress(size_t bytes, void* address) override {
    return native_.allocateWithAddress(bytes, address);
  }
#endif
#if TORCH_VERSION_MINOR >= 14
  bool supportsUserMetadata() override { return native_.supportsUserMetadata(); }
  void annotateMemory(const void* block, const std::string& text) override {
    native_.annotateMemory(block, text);
  }
#endif
#if TORCH_VERSION_MINOR >= 16
  // allocation_stream_info is not forwarded: its default makes PyTorch copy at once, and not
  // lazily.
  bool isCaptureContext(DeviceIndex device) override { return native_.isCaptureContext(device); }
  void restoreExpandableSegment(DeviceIndex device, cudaStream_t stream, MempoolId_t pool,
                                bool is_small, size_t address, size_t reserved, size_t bytes,
                                caching::Expandable_Segments_Handle_Type type,
                                const std::vector<std::pair<size_t, size_t>>& mapped) override {
    native_.restoreExpandableSegment(device, stream, pool, is_small, address, reserved, bytes, type,
                                     mapped);
  }
#endif

 protected:
  caching::CUDAAllocator& native_;
};

}  // namespace warmpool::python
