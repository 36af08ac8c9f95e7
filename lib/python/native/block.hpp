#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "order/identity.hpp"
#include "python/native/gil.hpp"
#include "warmpool/buffer.hpp"

namespace warmpool::python {

// A block of a default pool that is freed with its Python object. Every member needs the GIL.
//
// Python's collector is not told of the objects that it holds. So a stream among them is never
// finalized before the block is freed, not even when both are garbage at once.
class OwnedBlock {
 public:
  // Without a stream the block is like one from cudaMalloc or cudaHostAlloc, and any stream may
  // have used it. `current_stream`, if not None, is called with the device at the free, and gives
  // an object whose `ptr` is a stream that may have used the block too.
  OwnedBlock(std::string_view framework, std::size_t bytes, std::optional<int> device, bool pinned,
             std::optional<std::uintptr_t> stream, nanobind::object stream_owner,
             nanobind::object current_stream);
  OwnedBlock(const OwnedBlock&) = delete;
  OwnedBlock& operator=(const OwnedBlock&) = delete;
  ~OwnedBlock();

  [[nodiscard]] std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(data_); }

 private:
  void free();
  // Whether nothing keeps the block's stream alive.
  [[nodiscard]] bool is_stream_external() const;
  // Whether a handle that is valid now means the block's stream.
  [[nodiscard]] bool is_own_stream(std::uintptr_t handle) const;

  Pool* pool_ = nullptr;
  bool pinned_;
  void* data_ = nullptr;
  std::uint64_t life_ = 0;
  std::optional<std::uintptr_t> stream_;
  StreamId external_id_ = StreamId::none;
  KeptObject stream_owner_;  // None if nothing keeps the stream alive.
  KeptObject current_stream_;
  detail::RawBuffer buffer_;
};

}  // namespace warmpool::python
