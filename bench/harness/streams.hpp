// A fresh allocator and several streams, for workloads that pass blocks between them.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "harness/allocator.hpp"
#include "harness/cell.hpp"
#include "harness/lanes.hpp"
#include "harness/meter.hpp"

namespace warmpool::bench {

struct Block {
  void* address = nullptr;
  std::size_t bytes = 0;
  std::size_t stream = 0;  ///< The one that allocated it.
};

class Event {
 public:
  Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { cudaEventDestroy(handle_); }

  void record(cudaStream_t stream) const;
  /// Orders `stream` after the latest record.
  void precede(cudaStream_t stream) const;
  /// Returns at once if nothing was recorded.
  void wait() const;

 private:
  cudaEvent_t handle_ = nullptr;
};

/// Streams are named by their indices. The main thread makes it; any thread may use any stream.
class Streams {
 public:
  Streams(const Trial& trial, std::size_t count, Forecast forecast);

  [[nodiscard]] Allocator& allocator() const { return *allocator_; }
  [[nodiscard]] cudaStream_t handle(std::size_t stream) const { return handles_[stream]; }

  Block allocate(Meter& meter, std::size_t stream, std::size_t bytes) const;
  /// `stream` must be ordered after the block's allocation.
  void deallocate(Meter& meter, std::size_t stream, const Block& block) const;
  /// Frees a block on its own stream while `user`, which is ordered after that one, still uses it.
  void deallocate_used_by(Meter& meter, std::size_t user, const Block& block) const;

  /// Waits for the device and frees, untimed, what a workload has left. Skips empty blocks.
  template <typename Blocks>
  void discard(const Blocks& blocks) const {
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    for (const Block& block : blocks) {
      if (block.address != nullptr) lanes_[block.stream]->deallocate(block.address, block.bytes);
    }
  }

  /// Queues device work: a memset of the block's first `bytes`.
  void write(std::size_t stream, const Block& block, std::size_t bytes) const;
  void mark(std::size_t stream) const { marks_[stream].record(handles_[stream]); }
  void follow_mark(std::size_t later, std::size_t earlier) const {
    marks_[earlier].precede(handles_[later]);
  }
  /// Orders `later` after all that is queued on `earlier`.
  void follow(std::size_t later, std::size_t earlier) const {
    mark(earlier);
    follow_mark(later, earlier);
  }
  void finish(std::size_t stream) const;

 private:
  std::unique_ptr<Allocator> allocator_;
  Lanes lanes_;
  std::vector<cudaStream_t> handles_;
  std::vector<Event> marks_;
};

}  // namespace warmpool::bench
