// The allocator behind PyTorch's pin_memory, served by the default pools' pinned memory.
#pragma once

#include <ATen/core/CachingHostAllocator.h>
#include <torch/headeronly/version.h>

#include <array>

#include "runtime.hpp"
#include "trace.hpp"

namespace warmpool::python {

// PyTorch's own host allocator keeps serving the HostMemPools of later releases.
class PinnedAllocator final : public at::HostAllocator {
 public:
  // Takes the place of PyTorch's own, for good.
  static PinnedAllocator& install(const Bridge& bridge);

  c10::DataPtr allocate(size_t bytes) override;
  void copy_data(void* to, const void* from, size_t bytes) const override;
  bool record_event(void* data, void* context, c10::Stream stream) override;
  void empty_cache() override;

  // A free may fence streams of any device, so a capture on any device counts.
  void begin_capture();
  void end_capture();
  void stop_waiting_for_captures() { tracker_.stop_waiting_for_captures(); }

  at::HostStats get_stats() override;
  void reset_accumulated_stats() override;
  void reset_peak_stats() override;

  void begin_allocate_to_pool(c10::MempoolId_t pool,
                              std::function<bool(c10::Stream)> filter) override {
    native_.begin_allocate_to_pool(pool, std::move(filter));
  }
  void end_allocate_to_pool(c10::MempoolId_t pool) override { native_.end_allocate_to_pool(pool); }
  void release_pool(c10::MempoolId_t pool) override { native_.release_pool(pool); }

#if TORCH_VERSION_MINOR >= 14
  void record_history(bool enabled, CreateContextFn recorder, size_t most_entries,
                      RecordContext when, bool clear) override;
  bool is_history_enabled() const override { return trace_.is_on(); }
  std::vector<c10::CachingDeviceAllocator::HostSegmentInfo> get_segments() override;
  std::vector<TraceEntry> get_traces() override;
  void record_external_register(void* data, size_t bytes) override {
    native_.record_external_register(data, bytes);
  }
  void record_external_unregister(void* data) override { native_.record_external_unregister(data); }
#endif
#if TORCH_VERSION_MINOR >= 16
  void create_pool(c10::MempoolId_t pool) override { native_.create_pool(pool); }
  void begin_allocate_current_thread_to_pool(c10::MempoolId_t pool) override;
  void end_allocate_current_thread_to_pool(c10::MempoolId_t pool) override;
  int get_pool_use_count(c10::MempoolId_t pool) override {
    return native_.get_pool_use_count(pool);
  }
  bool retain_pool(c10::MempoolId_t pool) override { return native_.retain_pool(pool); }
  bool is_host_mem_pool(c10::MempoolId_t pool) override { return native_.is_host_mem_pool(pool); }
#endif

 private:
  static constexpr int kMostDevices = C10_COMPILE_TIME_MAX_GPUS;

  // The figures of one device's pool. `mutex_` guards the gauges.
  struct Pool {
    std::atomic<bool> used = false;
    ReservedGauge reserved;
    Gauge slabs;
    PoolFigures last{};
  };

  PinnedAllocator(at::HostAllocator& native, const Bridge& bridge)
      : native_(native), bridge_(bridge), runtime_(bridge), tracker_(runtime_, kMostDevices) {}

  static void delete_block(void* data);
  void take(Block& block);

  // Brings the gauges of each pool in use up to date, and calls `visit` with it and its device.
  template <typename Visit>
  void sample_pools(Visit visit);
  void change_gauges(void (*change)(Gauge&));

  at::HostAllocator& native_;
  const Bridge& bridge_;
  PinnedRuntime runtime_;
  BlockTracker tracker_;
  Trace trace_;
  std::atomic<int> captures_ = 0;
  std::mutex mutex_;  // Taken before the tracker's.
  std::array<Pool, kMostDevices> pools_;
};

}  // namespace warmpool::python
