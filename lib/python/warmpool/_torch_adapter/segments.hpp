// Where the segments of private pools come from. PyTorch's own allocator calls these with its lock
// held.
//
// They throw when memory runs out. If they gave null, PyTorch would report the shortage before the
// adapter's retry, and would write an error with advice that does not hold for the pool.
#pragma once

#include <map>
#include <mutex>

#include "errors.hpp"
#include "forwarder.hpp"
#include "reserve.hpp"

namespace warmpool::python {

// The allocation that this thread has passed to PyTorch's own allocator.
struct PrivateRequest {
  static inline thread_local constinit const PrivateRequest* current = nullptr;

  cudaStream_t stream = nullptr;
  cudaStream_t stand_in = nullptr;  // The stream that PyTorch is told; see `RegionStreams`.
  const char* region = nullptr;
  bool will_retry = false;
};

// Segments that are blocks of the pool.
class PoolSegments final : public Forwarder {
 public:
  PoolSegments(caching::CUDAAllocator& native, const Bridge& bridge, DeviceIndex device)
      : Forwarder(native), bridge_(bridge), device_(device) {}

  void* raw_alloc(size_t bytes) override {
    const PrivateRequest request =
        PrivateRequest::current != nullptr ? *PrivateRequest::current : PrivateRequest{};
    void* segment = nullptr;
    check_call(bridge_, bridge_.allocate_finished(device_, bytes, request.region,
                                                  request.will_retry, &segment));
    return segment;
  }

  // Later releases of PyTorch call this in place of `raw_alloc`.
  void* raw_alloc_with_stream(size_t bytes, cudaStream_t /*stream*/) override {
    return raw_alloc(bytes);
  }

  // A destroyed graph's last launch may still be running.
  void raw_delete(void* segment) override {
    check_call(bridge_, bridge_.deallocate_waiting(device_, segment));
  }

 private:
  const Bridge& bridge_;
  DeviceIndex device_;
};

// Segments from a MemPool's own allocator. They count as reserved, and against the memory fraction.
class OutsideSegments final : public Forwarder {
 public:
  OutsideSegments(std::shared_ptr<caching::CUDAAllocator> source, const Bridge& bridge,
                  Reserve& reserve, DeviceIndex device)
      : Forwarder(*source),
        source_(std::move(source)),
        bridge_(bridge),
        reserve_(reserve),
        device_(device) {}

  void* raw_alloc(size_t bytes) override {
    return take(bytes, [&] { return source_->raw_alloc(bytes); });
  }

  void* raw_alloc_with_stream(size_t bytes, cudaStream_t stream) override {
    return take(bytes, [&] { return source_->raw_alloc_with_stream(bytes, stream); });
  }

  void raw_delete(void* segment) override {
    std::unique_lock lock(mutex_);
    const size_t bytes = sizes_.at(segment);
    sizes_.erase(segment);
    lock.unlock();
    source_->raw_delete(segment);
    reserve_.count_outside(-static_cast<std::int64_t>(bytes));
    reserve_.end_claim(bytes);
  }

 private:
  template <typename Allocate>
  void* take(size_t bytes, Allocate allocate) {
    reserve_.claim(bytes);
    void* segment = nullptr;
    try {
      segment = take_from_source(bytes, allocate);
    } catch (...) {
      reserve_.end_claim(bytes);
      throw;
    }
    reserve_.count_outside(static_cast<std::int64_t>(bytes));
    const std::lock_guard lock(mutex_);
    sizes_[segment] = bytes;
    return segment;
  }

  // The pool's free memory may be what is in the way.
  template <typename Allocate>
  void* take_from_source(size_t bytes, Allocate allocate) {
    if (void* segment = allocate()) return segment;
    static_cast<void>(cudaGetLastError());  // A failed cudaMalloc would fail the next launch.
    check_call(bridge_, bridge_.trim(device_, false));
    if (void* segment = allocate()) return segment;
    static_cast<void>(cudaGetLastError());
    using c10::CachingAllocator::format_size;
    throw_out_of_memory(c10::str(
        "warmpool: cannot allocate ", format_size(bytes), " on device ", static_cast<int>(device_),
        ": the MemPool's own allocator refused it\n  the pool has given back its free memory, and ",
        format_size(reserve_.read().reserved_bytes), " is still reserved; free tensors first"));
  }

  const std::shared_ptr<caching::CUDAAllocator> source_;
  const Bridge& bridge_;
  Reserve& reserve_;
  const DeviceIndex device_;
  std::mutex mutex_;  // PyTorch can be told to drop its own lock while it allocates.
  std::map<void*, size_t> sizes_;
};

}  // namespace warmpool::python
