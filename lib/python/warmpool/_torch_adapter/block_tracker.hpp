// Remembers the size and stream of each of PyTorch's blocks, which its deleter is not told, and
// decides when each may go back to the pool. It needs none of PyTorch's headers, so that it can be
// tested on the simulated driver.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

struct CUstream_st;

namespace warmpool::python {

struct Block {
  void* data = nullptr;
  std::size_t bytes = 0;
  int device = 0;
  CUstream_st* stream = nullptr;
  bool stream_may_end = false;  // PyTorch's own streams are never destroyed, but others' are.
  bool used_elsewhere = false;
  bool lent = false;  // Used on another framework's stream, which may be gone at the free.
};

// The tracker's calls to CUDA and the pool. None of them throws.
class Runtime {
 public:
  virtual ~Runtime() = default;
  virtual CUstream_st* current_stream(int device) = 0;
  virtual bool is_capturing(CUstream_st* stream) = 0;
  virtual void record_use(const Block& block, CUstream_st* stream) = 0;
  virtual void free_in_order(const Block& block) = 0;
  virtual void free_behind_all(const Block& block) = 0;
};

struct Gauge {
  void add(std::int64_t change) {
    current += change;
    peak = std::max(peak, current);
    (change > 0 ? added : removed) += change > 0 ? change : -change;
  }

  std::int64_t current = 0;
  std::int64_t peak = 0;
  std::int64_t added = 0;
  std::int64_t removed = 0;
};

struct Usage {
  std::int64_t blocks = 0;
  std::int64_t bytes = 0;
  std::int64_t requested_bytes = 0;
};

struct Gauges {
  void add(const Usage& usage, int sign) {
    blocks.add(sign * usage.blocks);
    bytes.add(sign * usage.bytes);
    requested_bytes.add(sign * usage.requested_bytes);
  }

  Gauge blocks;
  Gauge bytes;
  Gauge requested_bytes;
};

// A block's size as PyTorch's allocator counts it.
inline std::size_t rounded(std::size_t bytes) { return (bytes + 511) / 512 * 512; }

class BlockTracker {
 public:
  BlockTracker(Runtime& runtime, int devices)
      : runtime_(runtime), devices_(static_cast<std::size_t>(devices)) {}

  void add(const Block& block) {
    const std::lock_guard lock(mutex_);
    blocks_.emplace(block.data, block);
    of(block.device).gauges.add(usage_of(block), 1);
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

  void lend(void* data, CUstream_st* stream) {
    const std::lock_guard lock(mutex_);
    const auto found = blocks_.find(data);
    if (found != blocks_.end()) found->second.lent |= stream != found->second.stream;
  }

  // Gives the block, or nothing if it is not listed.
  std::optional<Block> free(void* data) {
    const std::lock_guard lock(mutex_);
    const auto entry = blocks_.extract(data);
    if (!entry) return std::nullopt;
    const Block& block = entry.mapped();
    Device& device = of(block.device);
    device.gauges.add(usage_of(block), -1);
    if (device.captures != 0 && must_wait_for_captures(block)) {
      device.set_aside.push_back(block);
    } else {
      give_back(block);
    }
    return block;
  }

  // Call it before CUDA's capture begins. A free that asks about a stream just as it begins or ends
  // a capture would break that, and any thread may drop a tensor at any time.
  void begin_capture(int device) {
    const std::lock_guard lock(mutex_);
    ++of(device).captures;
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

  std::vector<Block> list() {
    const std::lock_guard lock(mutex_);
    std::vector<Block> all;
    all.reserve(blocks_.size());
    for (const auto& entry : blocks_) all.push_back(entry.second);
    return all;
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

  // Called under the lock, so that no capture begins meanwhile.
  void give_back(const Block& block) {
    block.lent || !can_name_stream(block) ? runtime_.free_behind_all(block)
                                          : runtime_.free_in_order(block);
  }

  bool can_name_stream(const Block& block) {
    constexpr std::uintptr_t kPerThreadStream = 2;  // It means another stream on each thread.
    if (reinterpret_cast<std::uintptr_t>(block.stream) == kPerThreadStream) return false;
    return !block.stream_may_end || runtime_.current_stream(block.device) == block.stream;
  }

  Runtime& runtime_;
  std::mutex mutex_;
  std::unordered_map<void*, Block> blocks_;
  std::vector<Device> devices_;
};

}  // namespace warmpool::python
