#pragma once

#include <cstddef>
#include <cstdint>

namespace warmpool {

/// A pool's figures. Sizes count blocks as rounded, not as requested. While other threads are in
/// the pool, the figures may be a few calls apart from each other. The live, cached, waiting and
/// graph bytes always add up to the reserved bytes.
struct Stats {
  std::size_t live_bytes = 0;  ///< Allocated and not yet freed.
  std::size_t live_blocks = 0;
  std::size_t cached_bytes = 0;    ///< Free, with all work on it known to be finished.
  std::size_t waiting_bytes = 0;   ///< Freed, but a stream may still be using it.
  std::size_t unfenced_bytes = 0;  ///< The part of `waiting_bytes` that no fence covers yet.
  std::size_t graph_bytes = 0;     ///< Freed, but held by graphs.
  std::size_t reserved_bytes = 0;  ///< Taken from the driver.
  /// Exact for one thread. With more threads the figure can be low by 1% and one block for each
  /// thread.
  std::size_t peak_live_bytes = 0;
  std::size_t peak_reserved_bytes = 0;

  std::uint64_t allocations = 0;
  std::uint64_t deallocations = 0;
  /// Allocations that ran out of memory. A null from `try_allocate` does not count.
  std::uint64_t failed_allocations = 0;
  std::uint64_t thread_cache_hits = 0;   ///< Allocations served by the caller's thread cache.
  std::uint64_t stream_heap_hits = 0;    ///< Allocations served by the stream's heap.
  std::uint64_t driver_allocations = 0;  ///< Pages, whole blocks or slabs taken from the driver.
  /// Driver allocations after the latest warm-up ended. Zero says that the warm-up was large
  /// enough.
  std::uint64_t driver_allocations_since_warm_up = 0;
  std::uint64_t driver_frees = 0;
  std::uint64_t page_moves = 0;
  std::uint64_t fences = 0;
  std::uint64_t context_waits = 0;
  std::size_t streams = 0;  ///< Streams that the pool keeps a heap for.
  std::size_t graphs = 0;   ///< Graphs and captures that hold memory, or may.
  /// The blocks and the graph memory of paused regions. They have no pages, so they count in none
  /// of the other sizes, nor in `live_blocks`.
  std::size_t paused_bytes = 0;
};

}  // namespace warmpool
