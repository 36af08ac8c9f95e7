// The CUDA runtime's own allocators, and the floor under any allocator that is safe.
#include <cudaTypedefs.h>

#include <cstdint>
#include <limits>
#include <memory>

#include "harness/allocator.hpp"
#include "harness/device.hpp"

namespace warmpool::bench {
namespace {

class MallocLane final : public Lane {
 public:
  void* allocate(std::size_t bytes) override {
    void* block = nullptr;
    check(cudaMalloc(&block, bytes), "cudaMalloc");
    return block;
  }

  void deallocate(void* block, std::size_t /*bytes*/) override {
    check(cudaFree(block), "cudaFree");
  }
};

class Malloc final : public Allocator {
 public:
  std::unique_ptr<Lane> lane(cudaStream_t /*stream*/) override { return lane_without_stream(); }
  std::unique_ptr<Lane> lane_without_stream() override { return std::make_unique<MallocLane>(); }
};

class HostAlloc final : public Allocator {
 public:
  static void* allocate(std::size_t bytes, cudaStream_t /*stream*/) {
    void* block = nullptr;
    check(cudaHostAlloc(&block, bytes, cudaHostAllocDefault), "cudaHostAlloc");
    return block;
  }

  static void deallocate(void* block, std::size_t /*bytes*/, cudaStream_t /*stream*/) {
    check(cudaFreeHost(block), "cudaFreeHost");
  }

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    return std::make_unique<StreamLane<HostAlloc>>(*this, stream);
  }
};

class MallocManaged final : public Allocator {
 public:
  static void* allocate(std::size_t bytes, cudaStream_t /*stream*/) {
    void* block = nullptr;
    check(cudaMallocManaged(&block, bytes), "cudaMallocManaged");
    return block;
  }

  static void deallocate(void* block, std::size_t /*bytes*/, cudaStream_t /*stream*/) {
    check(cudaFree(block), "cudaFree");
  }

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    return std::make_unique<StreamLane<MallocManaged>>(*this, stream);
  }
};

/// Allocates nothing. It only asks the driver which stream a handle means.
template <bool kAttached>
class FloorLane final : public Lane {
 public:
  explicit FloorLane(cudaStream_t stream) : stream_(stream) {}

  void* allocate(std::size_t /*bytes*/) override {
    identify();
    return this;
  }
  void deallocate(void* /*block*/, std::size_t /*bytes*/) override { identify(); }

 private:
  void identify() const {
    CUstreamCaptureStatus status{};
    unsigned long long id = 0;
    is_capturing_(stream_, &status);
    if constexpr (!kAttached) get_id_(stream_, &id);
  }

  cudaStream_t stream_;
  PFN_cuStreamIsCapturing_v10000 is_capturing_ =
      driver_call<PFN_cuStreamIsCapturing_v10000>("cuStreamIsCapturing");
  PFN_cuStreamGetId_v12000 get_id_ = driver_call<PFN_cuStreamGetId_v12000>("cuStreamGetId");
};

template <bool kAttached>
class Floor final : public Allocator {
 public:
  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    return std::make_unique<FloorLane<kAttached>>(stream);
  }
};

class MallocAsync final : public Allocator {
 public:
  // A pool of its own, since the default one would carry state from cell to cell.
  MallocAsync() {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = kDevice;
    check(cudaMemPoolCreate(&pool_, &properties), "cudaMemPoolCreate");
    std::uint64_t threshold = std::numeric_limits<std::uint64_t>::max();
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold),
          "cudaMemPoolSetAttribute");
    check(cudaDeviceSetMemPool(kDevice, pool_), "cudaDeviceSetMemPool");
  }

  ~MallocAsync() override {
    cudaDeviceSynchronize();
    cudaMemPoolDestroy(pool_);
  }

  static void* allocate(std::size_t bytes, cudaStream_t stream) {
    void* block = nullptr;
    check(cudaMallocAsync(&block, bytes, stream), "cudaMallocAsync");
    return block;
  }

  static void deallocate(void* block, std::size_t /*bytes*/, cudaStream_t stream) {
    check(cudaFreeAsync(block, stream), "cudaFreeAsync");
  }

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    return std::make_unique<StreamLane<MallocAsync>>(*this, stream);
  }

  std::optional<std::size_t> peak_reserved_bytes() override {
    std::uint64_t bytes = 0;
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemHigh, &bytes),
          "cudaMemPoolGetAttribute");
    return bytes;
  }

 private:
  cudaMemPool_t pool_ = nullptr;
};

}  // namespace

std::vector<Contender> contenders() {
  const std::string version = "CUDA " + cuda_runtime_version();
  return {
      {"floor", version, "no allocator: cuStreamIsCapturing and cuStreamGetId in each call",
       [](Forecast) { return std::make_unique<Floor<false>>(); }},
      {"floor-attached", version, "no allocator: cuStreamIsCapturing in each call",
       [](Forecast) { return std::make_unique<Floor<true>>(); }},
      {"cudaMalloc", version, "with cudaFree", [](Forecast) { return std::make_unique<Malloc>(); },
       /*caches=*/false},
      {"cudaMallocAsync", version, "release threshold at maximum",
       [](Forecast) { return std::make_unique<MallocAsync>(); }},
      {.name = "cudaHostAlloc",
       .version = version,
       .setup = "with cudaFreeHost",
       .caches = false,
       .make_pinned = [] { return std::make_unique<HostAlloc>(); }},
      {.name = "cudaMallocManaged",
       .version = version,
       .setup = "with cudaFree",
       .caches = false,
       .make_managed = [] { return std::make_unique<MallocManaged>(); }},
  };
}

}  // namespace warmpool::bench
