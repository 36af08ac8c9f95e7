// Remembers the size and stream of each of PyTorch's blocks, which its deleter is not told, and
// decides when each may go back to the pool. It needs none of PyTorch's headers, so that it can be
// tested on the simulated driver.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "block.hpp"
#include "gauges.hpp"

namespace warmpool::python {

// The tracker's calls to CUDA and the pool. None of them throws.
class Runtime {
 public:
  static constexpr std::uint64_t kCapturing = UINT64_MAX;

  virtual ~Runtime() = default;
  virtual CUstream_st* current_stream(int device) = 0;
  virtual bool is_capturing(CUstream_st* stream) = 0;
  // Gives `kCapturing` for a stream that cannot be asked now.
  virtual std::uint64_t id_of(CUstream_st* stream) = 0;
  virtual void record_use(const Block& block, CUstream_st* stream) = 0;
  virtual void free_in_order(const Block& block) = 0;
  // For a stream whose handle may be dead, or means another stream on this thread.
  virtual void free_without_handle(const Block& block) = 0;
  virtual void free_behind_all(const Block& block) = 0;
};

// A `witness` is called with the block under the tracker's lock. So witnesses see a block's free
// before the next allocation of its address, and never run beside the function given to `inspect`.
class BlockTracker {
 public:
  BlockTracker(Runtime& runtime, int devices)
      : runtime_(runtime), devices_(static_cast<std::size_t>(devices)) {}

  template <typename Witness>
  void add(const Block& block, Witness witness) {
    const std::uint64_t stream_id = block.stream_may_end ? runtime_.id_of(block.stream) : 0;
    const std::lock_guard lock(mutex_);
    blocks_.emplace(block.data, block).first->second.stream_id = stream_id;
    of(block.device).gauges.add(usage_of(block), 1);
    witness(block);
  }

  std::optional<Block> find(void* data) {
    const std::lock_guard lock(mutex_);
    const auto found = blocks_.find(data);
    return found != blocks_.end() ? std::optional(found->second) : std::nullopt;
  }

  // Gives the block as it was, or nothing if it is not listed.
  std::optional<Block> note_use(void* data, CUstream_st* stream) {
    const std::lock_guard lock(mutex_);
    const auto found = blocks_.find(data);
    if (found == blocks_.end()) return std::nullopt;
    found->second.used_elsewhere |= stream != found->second.stream;
    return found->second;
  }

  // Gives the block, or nothing if it is not listed.
  template <typename Witness>
  std::optional<Block> free(void* data, Witness witness) {
    std::unique_lock lock(mutex_);
    auto entry = blocks_.extract(data);
    if (!entry) return std::nullopt;
    Block& block = entry.mapped();
    Device& device = of(block.device);
    device.gauges.add(usage_of(block), -1);
    witness(block);
    if (device.captures == 0) {
      // The pool's free may record an event, which other threads must not have to wait for.
      frees_under_way_.fetch_add(1, std::memory_order_relaxed);
      lock.unlock();
      give_back(block);
      frees_under_way_.fetch_sub(1, std::memory_order_release);
    } else if (must_wait_for_captures(block)) {
      device.set_aside.push_back(block);
    } else {
      give_back(block);
    }
    return std::move(block);
  }

  // Call it before CUDA's capture begins. A free that asks about a stream just as it begins or ends
  // a capture would break that, and any thread may drop a tensor at any time.
  void begin_capture(int device) {
    const std::lock_guard lock(mutex_);
    ++of(device).captures;
    while (frees_under_way_.load(std::memory_order_acquire) != 0) std::this_thread::yield();
  }

  void end_capture(int device) {
    const std::lock_guard lock(mutex_);
    if (--of(device).captures != 0) return;
    for (const Block& block : std::exchange(of(device).set_aside, {})) give_back(block);
  }

  // Frees the blocks that were set aside, when memory runs out. Some releases of PyTorch do not
  // report the end of a capture that has failed.
  void stop_waiting_for_captures() {
    const std::lock_guard lock(mutex_);
    for (Device& device : devices_) {
      for (const Block& block : std::exchange(device.set_aside, {})) {
        runtime_.free_behind_all(block);
      }
    }
  }

  // Counts the tensors of graphs' pools too, so that the peaks are of both together.
  void set_private_usage(int device, const Usage& now) {
    const std::lock_guard lock(mutex_);
    const Usage was = std::exchange(of(device).in_private_pools, now);
    of(device).gauges.add(
        {now.blocks - was.blocks, now.bytes - was.bytes, now.requested_bytes - was.requested_bytes},
        1);
  }

  Gauges gauges(int device) {
    const std::lock_guard lock(mutex_);
    return of(device).gauges;
  }

  template <typename Change>
  void change_gauges(int device, Change change) {
    const std::lock_guard lock(mutex_);
    Gauges& all = of(device).gauges;
    for (Gauge* gauge : {&all.blocks, &all.bytes, &all.requested_bytes}) change(*gauge);
  }

  // Calls `look` with all blocks, none of which comes or goes meanwhile.
  template <typename Look>
  void inspect(Look look) {
    const std::lock_guard lock(mutex_);
    std::vector<Block> all;
    all.reserve(blocks_.size());
    for (const auto& entry : blocks_) all.push_back(entry.second);
    look(std::move(all));
  }

 private:
  struct Device {
    Gauges gauges;
    Usage in_private_pools;
    int captures = 0;
    std::vector<Block> set_aside;
  };

  static Usage usage_of(const Block& block) {
    return {1, static_cast<std::int64_t>(rounded(block.bytes)),
            static_cast<std::int64_t>(block.bytes)};
  }

  Device& of(int device) { return devices_.at(static_cast<std::size_t>(device)); }

  bool must_wait_for_captures(const Block& block) {
    CUstream_st* const here = runtime_.current_stream(block.device);
    if (runtime_.is_capturing(here)) {
      // The graph may have captured a use of the block, and nothing else would keep the block for
      // it.
      runtime_.record_use(block, here);
      return true;
    }
    // The default stream is never captured, nor is one that this thread is working on.
    return block.used_elsewhere || (block.stream != nullptr && block.stream != here);
  }

  // No capture begins meanwhile: the caller has the lock, or counts in `frees_under_way_`.
  void give_back(const Block& block) {
    can_name_stream(block) ? runtime_.free_in_order(block) : runtime_.free_without_handle(block);
  }

  bool can_name_stream(const Block& block) {
    constexpr std::uintptr_t kPerThreadStream = 2;  // It means another stream on each thread.
    if (reinterpret_cast<std::uintptr_t>(block.stream) == kPerThreadStream) return false;
    if (!block.stream_may_end) return true;
    if (runtime_.current_stream(block.device) != block.stream) return false;
    // A new stream gets the handle of a destroyed one at once, while that one's work still runs. A
    // free in a capture waits for all streams' earlier work anyway.
    const std::uint64_t id = runtime_.id_of(block.stream);
    return id == block.stream_id || id == Runtime::kCapturing;
  }

  Runtime& runtime_;
  std::mutex mutex_;
  // It rises only under the lock. Its release pairs with the acquire in `begin_capture`.
  std::atomic<int> frees_under_way_ = 0;
  std::unordered_map<void*, Block> blocks_;
  std::vector<Device> devices_;
};

}  // namespace warmpool::python
