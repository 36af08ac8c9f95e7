#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memory/footprint.hpp"

namespace warmpool {

// The mapped backing's physical pages, and where they are mapped. None of these driver calls waits
// for kernels, so the caller must know that what it unmaps is finished. Its owner locks it.
class Pages {
 public:
  using Handle = CUmemGenericAllocationHandle;

  struct Page {
    Handle handle = 0;
    Extent extent;  // Where it is mapped, or will be.
  };

  struct Trial {
    bool works = true;
    bool admits_peers = true;
    std::string findings;  // What failed, for people. Empty if nothing did.
  };

  // The device's smallest page, or nothing if it has no virtual memory.
  static std::optional<Bytes> granularity(const driver::Context& context);

  Pages(const driver::Context& context, Footprint& footprint);

  // Tries a real page at these addresses, and drops the optional flags and the peers that make it
  // fail.
  Trial choose_flags(Extent vacant);

  // Gives nothing if the limit or the device's memory is reached.
  std::optional<Handle> create(Bytes size);
  [[nodiscard]] Bytes largest_created() const noexcept { return largest_created_; }

  // A page that is still mapped goes when it is unmapped. A failure is retried on the next call.
  void release(std::span<const Handle> handles) noexcept;

  // Maps pages that together fill the `runs`. After a failure some may be mapped.
  void map(std::span<const Page> pages, std::span<const Extent> runs);

  // Lets another device use the pages, present and future.
  void grant(int device);

  // The pages under `where`, all of which is mapped, in address order.
  [[nodiscard]] std::vector<Page> under(Extent where) const;

  // Shows `visit` the pages that lie wholly inside `where`, from the top, until it returns false.
  template <typename Visit>
  bool visit_inside(Extent where, Visit visit) const {
    for (auto entry = std::make_reverse_iterator(mapped_.lower_bound(where.end()));
         entry != mapped_.rend() && entry->first >= where.begin; ++entry) {
      if (entry->second.extent.end() <= where.end() && !visit(entry->second)) return false;
    }
    return true;
  }

  // Unmaps whatever is mapped in `where`. False if the driver refused.
  bool unmap(Extent where) noexcept;

  // Unmaps and releases everything. False if the driver has refused some of it.
  bool close() noexcept;

 private:
  using Mapped = std::map<Address, Page>;

  struct Created {
    Bytes size = 0;
    bool release_failed = false;
  };

  // The adjacent mapped pages from `page` on, below `end`. Leaves `page` behind them.
  Extent run_from(Mapped::iterator& page, Address end);

  Footprint& footprint_;
  CUmemAllocationProp properties_;
  std::vector<CUmemAccessDesc> access_;
  Mapped mapped_;
  std::map<Handle, Created> created_;
  Bytes largest_created_ = 0;
  std::size_t failed_releases_ = 0;
};

}  // namespace warmpool
