#pragma once

#include <cstdint>
#include <vector>

#include "base/units.hpp"
#include "driver/context.hpp"

namespace warmpool {

namespace detail {
class KindPool;
}

// The bytes of a paused region, packed into pinned blocks. The blocks count in the figures of
// pinned memory and against its limit, and serve the next pause once they are freed. Every list of
// extents is a result of `without`.
class SavedContents {
 public:
  explicit SavedContents(detail::KindPool& pinned) : pinned_(pinned) {}

  // Both return once the copies have ended, even if they throw. No work may be using the extents.
  void save(const driver::Context& context, const std::vector<Extent>& extents);
  void restore(const driver::Context& context, const std::vector<Extent>& wanted) const;

  // Frees the blocks that hold nothing of `wanted`.
  void keep_only(const std::vector<Extent>& wanted) noexcept;

  [[nodiscard]] bool empty() const noexcept { return parcels_.empty(); }

 private:
  // A pinned block, and the device's bytes that follow each other in it.
  struct Parcel {
    std::byte* block = nullptr;
    Bytes size = 0;
    std::vector<Extent> pieces{};
  };

  static std::vector<Parcel> pack(const std::vector<Extent>& extents);

  detail::KindPool& pinned_;
  std::uint64_t pinned_arena_ = 0;  // The serial of the arena that the blocks are from.
  std::vector<Parcel> parcels_;
};

}  // namespace warmpool
