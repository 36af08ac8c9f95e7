#include <c10/core/AllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/csrc/api/include/torch/version.h>

#include <memory>
#include <stdexcept>

#include "harness/allocator.hpp"
#include "harness/device.hpp"

// libtorch_cuda, which this program does not load, would otherwise call this.
namespace c10::cuda::_internal {  // NOLINT: the names are PyTorch's
void setHasPrimaryContext(bool (*func)(DeviceIndex));
}

namespace warmpool::bench {
namespace {

using Cache = c10::cuda::CUDACachingAllocator::CUDAAllocator;

class CacheLane final : public Lane {
 public:
  CacheLane(Cache& cache, cudaStream_t stream)
      : cache_(cache),
        handle_(stream),
        stream_(c10::cuda::getStreamFromExternal(stream, kDevice)),
        deleter_(cache.raw_deleter()) {}

  // The cheapest way in: no DataPtr, and no look-up of the current stream.
  void* allocate(std::size_t bytes) override {
    return cache_.raw_alloc_with_stream(bytes, handle_);
  }
  void deallocate(void* block, std::size_t /*bytes*/) override { cache_.raw_delete(block); }

  // The DataPtr is the one that `Cache::allocate` would have made, and its destructor frees the
  // block. recordStream ignores a DataPtr with any other deleter.
  void deallocate_foreign(void* block, std::size_t /*bytes*/) override {
    const c10::DataPtr owner(block, block, deleter_, stream_.device());
    cache_.recordStream(owner, stream_);
  }

 private:
  Cache& cache_;
  cudaStream_t handle_;
  c10::cuda::CUDAStream stream_;
  c10::DeleterFnPtr deleter_;
};

/// PyTorch has one allocator for the process, so a fresh one is that one, emptied.
class PyTorch final : public Allocator {
 public:
  explicit PyTorch(bool expandable) : cache_(*c10::cuda::CUDACachingAllocator::get()) {
    c10::CachingAllocator::setAllocatorSettings(expandable ? "expandable_segments:True"
                                                           : "expandable_segments:False");
    c10::cuda::_internal::setHasPrimaryContext([](c10::DeviceIndex at) { return at == kDevice; });
    cache_.init(c10::cuda::device_count());
    if (reserved().current != 0) throw std::runtime_error("PyTorch's cache did not empty");
    require_segments(expandable);
    cache_.resetPeakStats(kDevice);
  }

  ~PyTorch() override { cache_.emptyCache(); }

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    return std::make_unique<CacheLane>(cache_, stream);
  }

  std::optional<std::size_t> peak_reserved_bytes() override {
    return static_cast<std::size_t>(reserved().peak);
  }

 private:
  c10::CachingAllocator::Stat reserved() {
    constexpr auto kAll = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    return cache_.getDeviceStats(kDevice).reserved_bytes[kAll];
  }

  // A build without expandable segments only warns, and would be published under the wrong name.
  void require_segments(bool expandable) {
    void* block = cache_.raw_alloc_with_stream(1, stream_at(0));
    const bool is_expandable = cache_.snapshot().segments.at(0).is_expandable;
    cache_.raw_delete(block);
    cache_.emptyCache();
    if (is_expandable != expandable)
      throw std::runtime_error("PyTorch ignored expandable_segments");
  }

  Cache& cache_;
};

}  // namespace

std::vector<Contender> contenders() {
  return {
      {"pytorch", TORCH_VERSION, "raw_alloc_with_stream and raw_delete, from C++",
       [](Forecast) { return std::make_unique<PyTorch>(false); }},
      {"pytorch-expandable", TORCH_VERSION, "the same, with expandable_segments:True",
       [](Forecast) { return std::make_unique<PyTorch>(true); }},
  };
}

}  // namespace warmpool::bench
