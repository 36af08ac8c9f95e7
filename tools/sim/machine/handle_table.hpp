// Objects that are found by their handle without a lock. They are never freed, so a stale handle
// finds a dead object rather than a dangling one.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>

namespace warmpool::sim {

template <class Handle>
Handle to_handle(std::uint64_t number) {
  return reinterpret_cast<Handle>(number);
}

// All but `find` need the driver's lock.
template <class Object>
class HandleTable {
 public:
  explicit HandleTable(std::uintptr_t first_handle) : first_handle_(first_handle) {}

  [[nodiscard]] Object* find(const void* handle) const {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(handle) - first_handle_;
    const std::size_t index = offset / kStride;
    if (offset % kStride != 0 || index >= kChunks * kChunkSize) return nullptr;
    // Pairs with the release in `take`.
    Object* chunk = chunks_[index / kChunkSize].load(std::memory_order_acquire);
    return chunk != nullptr ? chunk + index % kChunkSize : nullptr;
  }

  // The handle that was recycled last is given out first, as by the real driver.
  Object& take() {
    if (!recycled_.empty()) {
      Object* object = recycled_.back();
      recycled_.pop_back();
      return *object;
    }
    if (used_ == kChunks * kChunkSize) throw std::bad_alloc();
    if (used_ % kChunkSize == 0) {
      auto* chunk = new Object[kChunkSize];
      for (std::size_t i = 0; i < kChunkSize; ++i) {
        chunk[i].handle =
            to_handle<decltype(Object::handle)>(first_handle_ + (used_ + i) * kStride);
      }
      chunks_[used_ / kChunkSize].store(chunk, std::memory_order_release);
    }
    return at(used_++);
  }

  void recycle(Object& object) { recycled_.push_back(&object); }

  template <class Visit>
  void for_each(Visit visit) {
    for (std::size_t index = 0; index < used_; ++index) visit(at(index));
  }

 private:
  static constexpr std::size_t kStride = 16;
  static constexpr std::size_t kChunkSize = 128;
  static constexpr std::size_t kChunks = 8192;

  Object& at(std::size_t index) {
    return chunks_[index / kChunkSize].load(std::memory_order_relaxed)[index % kChunkSize];
  }

  std::uintptr_t first_handle_;
  std::array<std::atomic<Object*>, kChunks> chunks_{};
  std::size_t used_ = 0;
  std::vector<Object*> recycled_;
};

}  // namespace warmpool::sim
