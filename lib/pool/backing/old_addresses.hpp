#pragma once

#include <vector>

#include "memory/address_space.hpp"
#include "memory/pages.hpp"
#include "pool/heaps/stream_heap.hpp"

namespace warmpool {

// Unmaps the addresses that pages have left, or failed to reach, and makes them vacant again. The
// growth mutex guards it.
class OldAddresses {
 public:
  OldAddresses(Pages& pages, AddressSpace& space) : pages_(pages), space_(space) {}

  // For addresses whose last use is finished. If the driver refuses, `collect` tries again.
  void vacate(Extent extent);

  void vacate_after(Extent extent, StreamPoint last_use) {
    waiting_.push_back({extent, std::move(last_use)});
  }

  // Vacates those whose last use has finished since.
  void collect();

  [[nodiscard]] bool any_mapped() const noexcept { return !waiting_.empty(); }
  void forget() noexcept { waiting_.clear(); }

 private:
  struct Waiting {
    Extent extent;
    StreamPoint last_use;  // With no stream, it is finished.
  };

  bool try_vacate(Extent extent);

  Pages& pages_;
  AddressSpace& space_;
  std::vector<Waiting> waiting_;
};

}  // namespace warmpool
