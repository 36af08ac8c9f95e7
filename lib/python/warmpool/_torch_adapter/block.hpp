#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

struct CUstream_st;

namespace warmpool::python {

// A block of the pool that PyTorch has.
struct Block {
  void* data = nullptr;
  std::size_t bytes = 0;
  int device = 0;
  CUstream_st* stream = nullptr;
  bool stream_may_end = false;  // PyTorch's own streams are never destroyed, but others' are.
  bool used_elsewhere = false;
  std::uint64_t stream_id = 0;            // Only of a stream that may end.
  std::shared_ptr<void> stack = nullptr;  // PyTorch's GatheredContext, if the history took one.
};

// A block's size as PyTorch's allocator counts it.
inline std::size_t rounded(std::size_t bytes) { return (bytes + 511) / 512 * 512; }

}  // namespace warmpool::python
