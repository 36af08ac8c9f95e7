// Which freed blocks the preload keeps and reuses, beyond the pool's own bound. It is a pure
// function of sizes, so `observe` can predict what the cache would do.
#pragma once

#include <algorithm>
#include <bit>

#include "heap/size_class.hpp"

namespace warmpool::preload {

// The driver gives each device allocation above 1 MiB whole pages of 2 MiB. A buffer that grows a
// little so finds its old block large enough.
constexpr Bytes whole_block_for(Bytes bytes) {
  return bytes > kLargestSmall ? round_up(bytes, kTract) : block_size_for(bytes);
}

// How much larger than `block` a cached device block may be, when the live ones have `slack` in
// all. The difference cannot be taken back while the block is live, so its sum stays a small share
// of the device.
constexpr Bytes slack_allowed(Bytes block, Bytes slack, Bytes device_bytes) {
  constexpr Bytes kShareOfDevice = 100;
  return std::min(block, left_of(device_bytes / kShareOfDevice, slack));
}

// The request for a managed block of whole pages. Where `spare_is_free`, pages that nobody touches
// take no memory, so large blocks come in eight sizes to each doubling, as small ones do. A buffer
// that grows a little then keeps its block. Elsewhere a large block has no page to spare.
constexpr Request managed_request_for(Bytes bytes, bool spare_is_free) {
  constexpr Bytes kSizesPerDoubling = 8;
  if (bytes <= kLargestSmall) return {.size = block_size_for(bytes)};
  if (!spare_is_free) return {.size = bytes, .most_slack = 0};
  return {.size = round_up(bytes, std::bit_floor(bytes) / kSizesPerDoubling)};
}

// How much freed memory of one kind is kept. A program that frees memory may need it back from the
// host, or leave it to another process. So beyond a small cache, memory is kept only once the
// program has asked again for what had gone back.
class Allowance {
 public:
  static constexpr Bytes kSmallCache = 256 * kMiB;

  // Call it at each free, with what is reserved then.
  Bytes review(Bytes reserved) noexcept {
    const Bytes taken_again = std::min(left_of(reserved, reserved_), given_back_);
    given_back_ -= taken_again;
    // Twice as much, so that a loop has earned all that it needs after its second round.
    earned_ += 2 * taken_again;
    reserved_ = reserved;
    return kSmallCache + earned_;
  }

  // A call that finds the device full gets the cache back. Nothing tells us when the host is full,
  // so a cache of pinned or managed memory never has more than this.
  static constexpr Bytes most_on_host(Bytes host_bytes) noexcept { return host_bytes / 4; }

  // What to keep of a cache that has passed its allowance. It is less than the allowance, so that
  // not every free goes to the driver.
  static constexpr Bytes to_keep(Bytes allowance) noexcept { return allowance - allowance / 8; }

  void gave_back(Bytes bytes) noexcept {
    given_back_ += bytes;
    reserved_ = left_of(reserved_, bytes);
  }

 private:
  Bytes reserved_ = 0;    // At the end of the last free.
  Bytes given_back_ = 0;  // For the allowance's sake, and not taken again since.
  Bytes earned_ = 0;
};

}  // namespace warmpool::preload
