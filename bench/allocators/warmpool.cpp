#include "warmpool/warmpool.hpp"

#include <memory>
#include <stdexcept>
#include <string>

#include "harness/allocator.hpp"
#include "harness/device.hpp"

namespace warmpool::bench {
namespace {

/// `Handle` is a `cudaStream_t` or an `Attachment`.
template <typename Handle>
class PoolLane final : public Lane {
 public:
  PoolLane(Pool& pool, Handle stream) : pool_(pool), stream_(std::move(stream)) {}

  void* allocate(std::size_t bytes) override { return pool_.allocate(bytes, stream_); }
  void deallocate(void* block, std::size_t /*bytes*/) override { pool_.deallocate(block, stream_); }

  void deallocate_used_by(Lane& user, void* block, std::size_t /*bytes*/) override {
    pool_.record_use(block, static_cast<PoolLane&>(user).stream_);
    pool_.deallocate(block, stream_);
  }

 private:
  Pool& pool_;
  Handle stream_;
};

template <typename Handle>
class PinnedLane final : public Lane {
 public:
  PinnedLane(Pool& pool, Handle stream) : pool_(pool), stream_(std::move(stream)) {}

  void* allocate(std::size_t bytes) override { return pool_.allocate_pinned(bytes); }
  void deallocate(void* block, std::size_t /*bytes*/) override {
    pool_.deallocate_pinned(block, stream_);
  }

 private:
  Pool& pool_;
  Handle stream_;
};

class LaneWithoutStream final : public Lane {
 public:
  explicit LaneWithoutStream(Pool& pool) : pool_(pool) {}

  void* allocate(std::size_t bytes) override { return pool_.allocate(bytes); }
  void deallocate(void* block, std::size_t /*bytes*/) override { pool_.deallocate(block); }

 private:
  Pool& pool_;
};

Settings settings_for_real_driver() {
  Settings settings = Settings::from_environment();
  if (!settings.driver.empty() && settings.driver != "cuda") {
    throw std::runtime_error("the benchmark runs only on the real driver: unset WARMPOOL_DRIVER");
  }
  return settings;
}

class Warmpool final : public Allocator {
 public:
  explicit Warmpool(bool attach, const Settings& settings = settings_for_real_driver())
      : pool_(kDevice, settings), attach_(attach) {}

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    if (attach_) return std::make_unique<PoolLane<Attachment>>(pool_, pool_.attach(stream));
    return std::make_unique<PoolLane<cudaStream_t>>(pool_, stream);
  }

  std::unique_ptr<Lane> lane_without_stream() override {
    return std::make_unique<LaneWithoutStream>(pool_);
  }

  bool warm_up(std::size_t bytes, std::size_t count) override {
    pool_.warm_up({.device_blocks = {{bytes, count}}});
    return true;
  }

  void warm_up_thread(cudaStream_t stream) override { pool_.warm_up_thread(stream); }

  std::optional<std::size_t> peak_reserved_bytes() override {
    return pool_.stats().peak_reserved_bytes;
  }

  std::optional<std::uint64_t> driver_allocations() override {
    return pool_.stats().driver_allocations;
  }

  std::optional<std::uint64_t> page_moves() override { return pool_.stats().page_moves; }
  std::optional<std::uint64_t> fences() override { return pool_.stats().fences; }

 private:
  Pool pool_;
  bool attach_;
};

class PinnedWarmpool final : public Allocator {
 public:
  explicit PinnedWarmpool(bool attach) : attach_(attach) {}

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    if (attach_) return std::make_unique<PinnedLane<Attachment>>(pool_, pool_.attach(stream));
    return std::make_unique<PinnedLane<cudaStream_t>>(pool_, stream);
  }

  bool warm_up(std::size_t bytes, std::size_t count) override {
    pool_.warm_up({.pinned_blocks = {{bytes, count}}});
    return true;
  }

  void warm_up_thread(cudaStream_t stream) override { pool_.warm_up_thread(stream); }

  std::optional<std::size_t> peak_reserved_bytes() override {
    return pool_.pinned_stats().peak_reserved_bytes;
  }

  std::optional<std::uint64_t> driver_allocations() override {
    return pool_.pinned_stats().driver_allocations;
  }

 private:
  Pool pool_{kDevice, settings_for_real_driver()};
  bool attach_;
};

class ManagedWarmpool final : public Allocator {
 public:
  void* allocate(std::size_t bytes, cudaStream_t /*stream*/) {
    return pool_.allocate_managed(bytes);
  }
  void deallocate(void* block, std::size_t /*bytes*/, cudaStream_t stream) {
    pool_.deallocate_managed(block, stream);
  }

  std::unique_ptr<Lane> lane(cudaStream_t stream) override {
    return std::make_unique<StreamLane<ManagedWarmpool>>(*this, stream);
  }

  std::optional<std::size_t> peak_reserved_bytes() override {
    return pool_.managed_stats().peak_reserved_bytes;
  }

 private:
  Pool pool_{kDevice, settings_for_real_driver()};
};

class PoolCopier final : public Copier {
 public:
  explicit PoolCopier(cudaStream_t stream) : stream_(stream) { pool_.warm_up({.copies = true}); }

  void to_device(void* to, const void* from, std::size_t bytes) override {
    pool_.copy_to_device(to, from, bytes, stream_);
    check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
  }

  void to_host(void* to, const void* from, std::size_t bytes) override {
    pool_.copy_to_host(to, from, bytes, stream_);
  }

 private:
  Pool pool_{kDevice, settings_for_real_driver()};
  cudaStream_t stream_;
};

std::unique_ptr<Allocator> make_compact(Forecast /*forecast*/) {
  Settings settings = settings_for_real_driver();
  settings.compact = true;
  return std::make_unique<Warmpool>(false, settings);
}

std::unique_ptr<Allocator> make_with(const NamedSettings& changes) {
  Settings settings = settings_for_real_driver();
  for (const auto& [name, value] : changes) settings.set(name, value);
  return std::make_unique<Warmpool>(false, settings);
}

std::unique_ptr<Allocator> make_limited(Forecast forecast) {
  Settings settings = settings_for_real_driver();
  if (forecast.bound_bytes != 0) settings.limit = forecast.bound_bytes;
  return std::make_unique<Warmpool>(false, settings);
}

}  // namespace

std::vector<Contender> contenders() {
  return {
      {.name = "warmpool",
       .version = WARMPOOL_BENCH_VERSION,
       .setup = "shared library, statistics on, grown from 0",
       .make = [](Forecast) { return std::make_unique<Warmpool>(false); },
       .make_pinned = [] { return std::make_unique<PinnedWarmpool>(false); },
       .make_managed = [] { return std::make_unique<ManagedWarmpool>(); },
       .make_copier = [](cudaStream_t stream) { return std::make_unique<PoolCopier>(stream); },
       .make_with = make_with},
      {.name = "warmpool-attached",
       .version = WARMPOOL_BENCH_VERSION,
       .setup = "the same, on attached streams",
       .make = [](Forecast) { return std::make_unique<Warmpool>(true); },
       .make_pinned = [] { return std::make_unique<PinnedWarmpool>(true); }},
      {"warmpool-compact", WARMPOOL_BENCH_VERSION, "with `compact`", make_compact},
      {"warmpool-limited", WARMPOOL_BENCH_VERSION, "with `limit` at 1.03 × peak live + 16 MiB",
       make_limited},
  };
}

}  // namespace warmpool::bench
