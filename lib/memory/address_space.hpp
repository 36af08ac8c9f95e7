#pragma once

#include <array>
#include <memory>
#include <vector>

#include "base/units.hpp"

namespace warmpool {

// Small blocks grow in ranges of their own, so that they do not lie between large ones.
enum class Side { small, large };

// The mapped backing's reserved addresses, and which of them have no page. Its owner locks it.
class AddressSpace {
 public:
  // `capacity` is the most memory that the pool could ever hold.
  AddressSpace(Bytes page, Bytes capacity);
  ~AddressSpace();

  // Reserves the first ranges. False, with nothing kept, if too little can be had.
  bool open();
  void close() noexcept;

  // Adds a range that holds at least `size` bytes. False if that is refused.
  bool extend(Side side, Bytes size);

  // Up to `most` of the largest gaps.
  [[nodiscard]] std::vector<Extent> largest_vacant(Side side, std::size_t most) const;
  // The gap that holds the address, or none.
  [[nodiscard]] Extent vacant_around(Side side, Address address) const;
  // Whole pages, inside one range.
  void occupy(Extent pages);
  void vacate(Extent pages);

  [[nodiscard]] bool contains(Address address) const noexcept {
    return range_of(address) != nullptr;
  }

 private:
  struct Range {
    Extent reserved;
    Side side;
  };

  class Gaps;

  [[nodiscard]] Gaps& gaps_of(Side side) const { return *vacant_[static_cast<std::size_t>(side)]; }
  bool reserve(Side side, Bytes size);
  [[nodiscard]] const Range* range_of(Address address) const noexcept;

  Bytes page_;
  Bytes capacity_;
  std::vector<Range> ranges_;
  std::array<std::unique_ptr<Gaps>, 2> vacant_;
};

}  // namespace warmpool
