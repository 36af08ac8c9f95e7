#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <span>

#include "pool/kind_pools.hpp"
#include "transfer/box.hpp"
#include "transfer/copy_workers.hpp"

namespace warmpool {

using transfer::Direction;

// A pool's copies between the host and the device. The calling thread makes every driver call, so a
// stream's handle means what the caller meant by it.
class Stager {
 public:
  Stager(Device& device, detail::KindPools& pools)
      : device_(device), device_memory_(pools[kDeviceRow]), pinned_(pools[kPinnedRow]) {}

  // When it returns or throws, nothing uses the host's side of the pieces any more.
  void copy(Direction direction, std::span<const Copy> pieces, Stream stream);

  // Makes a copy in place of the driver, if that is faster and the caller cannot tell. The pool's
  // context must be current. If it gives false or throws, the driver must make the whole copy.
  bool stand_in(Direction direction, const transfer::Box& box, CUstream stream, bool async);

  // Pass false if the pinned pool holds what an earlier run needed, staging included.
  void warm_up(bool reserve = true);

  // Whether pinned memory has been used or reserved for staging. Asks the driver nothing.
  [[nodiscard]] bool was_needed() const noexcept { return needed_.load(std::memory_order_relaxed); }

  // For the pool's destruction, before its memory goes. Also called at exit and in a forked child.
  void close() noexcept;

 private:
  using Runs = std::span<const transfer::Run>;

  // One thread's memcpy is about as fast as the driver's own path to the device, and slower than
  // its path back.
  static constexpr std::size_t fewest_threads(Direction direction) {
    return direction == Direction::to_device ? 2 : 3;
  }

  // These two give false if they leave the runs to the driver.
  bool stage_if_faster(Direction direction, Runs runs, transfer::Marks& marks);
  bool stage(Direction direction, Runs runs, transfer::Marks& marks,
             transfer::CopyWorkers* helpers);

  bool uses_host_page_tables(const driver::Context& context);
  transfer::CopyWorkers& workers();
  [[nodiscard]] unsigned threads_to_start() const;  // The caller included.

  // stager_stand_in.cpp.
  bool has_threads_for(Direction direction);
  // Counts a copy that could be staged, and says whether it should be.
  bool is_started_for(Bytes bytes);
  void start_in_background();
  void start() noexcept;
  void wait_for_start() noexcept;

  // stager_warm_up.cpp.
  void reserve_ring();
  void rehearse(Arena& arena, void* block, CUstream stream);

  Device& device_;
  detail::KindPool& device_memory_;
  detail::KindPool& pinned_;

  // Relaxed: they guard no data.
  std::atomic<int> host_page_tables_ = -1;  // The device's attribute, once it has been read.
  std::atomic<bool> needed_ = false;
  std::atomic<Bytes> offered_bytes_ = 0;  // What `stand_in` could have staged before it began to.
  std::atomic<Bytes> reserved_after_warm_up_ = 0;

  std::mutex mutex_;  // For starting the workers.
  std::unique_ptr<transfer::CopyWorkers> workers_;

  std::mutex starter_mutex_;   // It comes before `mutex_`.
  std::future<void> started_;  // Valid once the start in the background has begun.
};

}  // namespace warmpool
