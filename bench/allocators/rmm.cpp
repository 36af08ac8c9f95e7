#include <algorithm>
#include <cstdint>
#include <memory>
#include <rmm/mr/device/arena_memory_resource.hpp>
#include <rmm/mr/device/binning_memory_resource.hpp>
#include <rmm/mr/device/cuda_memory_resource.hpp>
#include <rmm/mr/device/managed_memory_resource.hpp>
#include <rmm/mr/device/pool_memory_resource.hpp>
#include <rmm/version_config.hpp>
#include <string>

#include "harness/allocator.hpp"
#include "harness/device.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

using Upstream = rmm::mr::cuda_memory_resource;
using PoolResource = rmm::mr::pool_memory_resource<Upstream>;

/// Enough that a resource need neither grow nor defragment. The fixed part covers the 4 GiB that
/// the bins take at once.
std::size_t ample_bytes(Forecast forecast) {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return std::min(3 * forecast.live_bytes + 6 * kGiB, free / 4 * 3) / kMiB * kMiB;
}

class ResourceLane final : public Lane {
 public:
  ResourceLane(rmm::mr::device_memory_resource& resource, cudaStream_t stream)
      : resource_(resource), stream_(stream) {}

  void* allocate(std::size_t bytes) override { return resource_.allocate(bytes, stream_); }
  void deallocate(void* block, std::size_t bytes) override {
    resource_.deallocate(block, bytes, stream_);
  }

 private:
  rmm::mr::device_memory_resource& resource_;
  rmm::cuda_stream_view stream_;
};

template <typename Source>
class RmmPool final : public Allocator {
 public:
  explicit RmmPool(std::size_t first_bytes) : pool_(&upstream_, first_bytes) {}

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    return std::make_unique<ResourceLane>(pool_, stream);
  }

  // The pool never shrinks.
  std::optional<std::size_t> peak_reserved_bytes() override { return pool_.pool_size(); }

 private:
  Source upstream_;
  rmm::mr::pool_memory_resource<Source> pool_;
};

class RmmArena final : public Allocator {
 public:
  explicit RmmArena(Forecast forecast) : arena_(&upstream_, ample_bytes(forecast)) {}

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    return std::make_unique<ResourceLane>(arena_, stream);
  }

 private:
  Upstream upstream_;
  rmm::mr::arena_memory_resource<Upstream> arena_;
};

class RmmBinning final : public Allocator {
 public:
  explicit RmmBinning(Forecast forecast)
      : pool_(&upstream_, ample_bytes(forecast)), bins_(&pool_, kLeastExponent, kMostExponent) {}

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    return std::make_unique<ResourceLane>(bins_, stream);
  }

 private:
  // The bins cover all of the mixed workload.
  static constexpr std::int8_t kLeastExponent = 8;
  static constexpr std::int8_t kMostExponent = 24;

  Upstream upstream_;
  PoolResource pool_;
  rmm::mr::binning_memory_resource<PoolResource> bins_;
};

}  // namespace

std::vector<Contender> contenders() {
  const std::string version = std::to_string(RMM_VERSION_MAJOR) + "." +
                              std::to_string(RMM_VERSION_MINOR) + "." +
                              std::to_string(RMM_VERSION_PATCH);
  return {
      {"rmm-pool", version, "pre-sized to 3 × live + 6 GiB for times; grown from 0 for memory",
       [](Forecast forecast) {
         return std::make_unique<RmmPool<Upstream>>(
             forecast.live_bytes == 0 ? 0 : ample_bytes(forecast));
       }},
      {"rmm-pool-grown", version, "grown from 0 for times too",
       [](Forecast) { return std::make_unique<RmmPool<Upstream>>(0); }},
      {.name = "rmm-managed",
       .version = version,
       .setup = "the pool over managed memory, pre-sized to 512 MiB",
       .make_managed =
           [] { return std::make_unique<RmmPool<rmm::mr::managed_memory_resource>>(512 * kMiB); }},
      {"rmm-arena", version, "an arena of 3 × live + 6 GiB",
       [](Forecast forecast) { return std::make_unique<RmmArena>(forecast); }},
      {"rmm-binning", version, "power-of-two bins from 256 B to 16 MiB, over the pre-sized pool",
       [](Forecast forecast) { return std::make_unique<RmmBinning>(forecast); }},
  };
}

}  // namespace warmpool::bench
