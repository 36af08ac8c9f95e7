#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "memory/footprint.hpp"

namespace warmpool {

// Pinned host memory as the driver knows it. A slab never touches another,
// so no span merges across two: the driver refuses a copy that does.
class Slabs {
 public:
  // Without `for_children`, no forked child will get any of the memory.
  Slabs(const driver::Context& context, Footprint& footprint, bool write_combined,
        bool for_children);

  // `size` is in whole pages. Gives an empty extent if the limit or the host has no room. Memory
  // that the driver allocates may not begin at a tract's edge, so with `in_tracts` such a slab is
  // one tract larger.
  Extent allocate(Bytes size, bool in_tracts);
  [[nodiscard]] bool are_aligned() const noexcept {
    return can_register_.load(std::memory_order_relaxed);
  }

  // Waits for the device, so call it with no lock held.
  void free(Address slab);

  [[nodiscard]] Extent slab_around(Address address) const;

  // See Note [Inheritance]. `let_children_have` takes live blocks in order of address, and
  // `withhold_from_children` undoes that call.
  void let_children_have(const std::vector<Extent>& blocks);
  void withhold_from_children() noexcept;

  // Gives all memory back; nothing uses it any more. Our own addresses stay until `free_addresses`.
  void close(bool context_alive) noexcept;
  void free_addresses() noexcept;

 private:
  struct Slab {
    Extent extent;
    Extent padded;
    bool registered = false;  // Otherwise the memory is the driver's.
    // Whether the slab, which is withheld from forked children, may be passed on to one. Private
    // memory may not: a write after the fork would move the parent to a copy that the device does
    // not see.
    bool inheritable = false;
  };

  template <typename Pin>
  Extent add(Bytes size, Pin pin);
  Slab register_own(Bytes size);
  [[nodiscard]] Slab take_from_driver(Bytes size) const;
  [[nodiscard]] CUresult unpin(const Slab& slab) const noexcept;

  const driver::Context& context_;
  Footprint& footprint_;
  const bool write_combined_;
  const bool for_children_;
  std::atomic<bool> can_register_;  // Relaxed: it is a hint.
  const std::optional<int> node_;

  mutable std::mutex mutex_;  // A leaf.
  std::map<Address, Slab> slabs_;
  bool closed_ = false;
};

}  // namespace warmpool
