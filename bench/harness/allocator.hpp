// What the harness needs from an allocator. Every allocator is reached through the same one
// virtual call, so the harness costs each of them the same.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace warmpool::bench {

/// An allocator bound to one stream. Failures throw.
class Lane {
 public:
  Lane() = default;
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  virtual ~Lane() = default;

  virtual void* allocate(std::size_t bytes) = 0;
  virtual void deallocate(void* block, std::size_t bytes) = 0;

  /// Frees a block that another lane allocated and this lane's stream has used.
  virtual void deallocate_foreign(void* block, std::size_t bytes) { deallocate(block, bytes); }

  /// Frees a block of this lane that the stream of `user` still uses. `user` is a lane of the same
  /// allocator, and is ordered after all of this stream's work on the block.
  virtual void deallocate_used_by(Lane& user, void* block, std::size_t bytes) {
    user.deallocate_foreign(block, bytes);
  }
};

/// Starts empty, and gives all its memory back when destroyed. It outlives its lanes.
class Allocator {
 public:
  Allocator() = default;
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  virtual ~Allocator() = default;

  virtual std::unique_ptr<Lane> lane(cudaStream_t stream) = 0;

  /// A lane with the contract of cudaMalloc and cudaFree, or null if there is none.
  virtual std::unique_ptr<Lane> lane_without_stream() { return nullptr; }

  /// Prepares for `count` live blocks of up to `bytes`. False if it has no way to.
  virtual bool warm_up(std::size_t /*bytes*/, std::size_t /*count*/) { return false; }
  virtual void warm_up_thread(cudaStream_t /*stream*/) {}

  virtual std::optional<std::size_t> peak_reserved_bytes() { return std::nullopt; }
  virtual std::optional<std::uint64_t> driver_allocations() { return std::nullopt; }
  virtual std::optional<std::uint64_t> page_moves() { return std::nullopt; }
  virtual std::optional<std::uint64_t> fences() { return std::nullopt; }
};

/// The lane of an allocator whose own calls take the stream.
template <typename Target>
class StreamLane final : public Lane {
 public:
  StreamLane(Target& target, cudaStream_t stream) : target_(target), stream_(stream) {}

  void* allocate(std::size_t bytes) override { return target_.allocate(bytes, stream_); }
  void deallocate(void* block, std::size_t bytes) override {
    target_.deallocate(block, bytes, stream_);
  }

 private:
  Target& target_;
  cudaStream_t stream_;
};

/// Copies between pageable memory and the device. Each call returns when the bytes have arrived.
class Copier {
 public:
  Copier() = default;
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  virtual ~Copier() = default;

  virtual void to_device(void* to, const void* from, std::size_t bytes) = 0;
  virtual void to_host(void* to, const void* from, std::size_t bytes) = 0;
};

/// Two ways to queue a Thrust sort on one stream. They differ only in their temporaries.
struct Sorts {
  using Sort = std::function<void(std::uint32_t* keys, std::size_t count)>;
  Sort own;
  Sort malloc_async;
};

/// What a cell tells an allocator in advance.
struct Forecast {
  /// About the most that will be live. Cells that measure only memory leave it zero, which forbids
  /// reserving ahead.
  std::size_t live_bytes = 0;
  /// What the cell should fit in, for a contender that runs under a limit. Zero if it has no bound.
  std::size_t bound_bytes = 0;
};

using NamedSettings = std::map<std::string, std::string>;

/// One allocator in one configuration. It leaves empty the makers of what it does not have.
struct Contender {
  std::string name;
  std::string version;
  std::string setup;  ///< How it is configured, for the published table.
  std::function<std::unique_ptr<Allocator>(Forecast)> make{};
  /// False where every call reaches the driver, which makes a whole trace take too long.
  bool caches = true;
  /// Its lanes give pinned host memory, and free it in the order of their streams.
  std::function<std::unique_ptr<Allocator>()> make_pinned{};
  /// The same for managed memory.
  std::function<std::unique_ptr<Allocator>()> make_managed{};
  std::function<std::unique_ptr<Copier>(cudaStream_t)> make_copier{};
  /// As `make`, with some of warmpool's settings changed.
  std::function<std::unique_ptr<Allocator>(const NamedSettings&)> make_with{};
  std::function<Sorts(cudaStream_t)> make_sorts{};
};

/// Defined by each program, in its file under allocators/. It must not start CUDA.
std::vector<Contender> contenders();

}  // namespace warmpool::bench
