#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "pool/heaps/shared_heap.hpp"
#include "share/exports.hpp"
#include "warmpool/warm_up.hpp"

namespace warmpool {

class RegionPages;

enum class Patience { may_wait, never_wait };  // Whether a call may wait for the device.

// What to give back of the shared heap.
struct Release {
  Bytes keep = 0;  // The release stops once no more than this is reserved.
  Patience patience = Patience::may_wait;
  std::optional<std::chrono::milliseconds> idle_for = std::nullopt;
};

// What a growth may do to make room.
enum class Means {
  none,
  rearrange,        // Move idle pages, or give finished memory back where that needs no wait.
  wait_for_device,  // Also give back memory whose release waits for the device.
};

// How far one growth may go. `preferred` and `most` are figures for the reserved bytes.
struct Leeway {
  // Up to here, and while `leave_free` stays free on the device, the growth takes new memory rather
  // than use its means.
  Bytes preferred = Footprint::kNoLimit;
  // What its means cannot provide may be new memory up to here.
  Bytes most = Footprint::kNoLimit;
  Bytes leave_free = 0;
  Means means = Means::none;
  bool apart = false;        // See Note [Growing apart].
  bool for_warm_up = false;  // The block will be split into smaller ones.
};

struct BackingTraits {
  const char* name = "";  // As snapshots and the log have it.
  Fit fit = Fit::split;
  // If false, a freed block goes back to the driver, and there are no hits.
  bool keeps_blocks = true;
  // The backing has pages, which outlast a reset at addresses that nobody else can get.
  bool is_mapped = false;
};

// What a backing is made from.
struct BackingSite {
  ArenaParts& parts;
  SharedHeap& shared;
  std::optional<std::string> transport;  // From `find_transport`.
  std::string reason{};                  // Gets why this backing was chosen, if there was a choice.
};

// Where an arena's memory comes from, and goes back to. Call it with no lock held.
class BackingStore {
 public:
  BackingStore(const BackingSite& site, const BackingTraits& its_traits)
      : traits(its_traits), parts_(site.parts), shared_(site.shared) {}
  BackingStore(const BackingStore&) = delete;
  BackingStore& operator=(const BackingStore&) = delete;
  virtual ~BackingStore() = default;

  const BackingTraits traits;

  // The block that serves 1 to kLargestBlock bytes.
  [[nodiscard]] virtual Request request_for(Bytes bytes, Bytes alignment) const noexcept {
    return {block_size_for(bytes), alignment};
  }

  // `reuse` and `grow` give a block that `stream` may use at once, or none. `reuse` neither asks
  // the driver for memory nor waits.
  virtual Extent reuse(const Request& request, StreamHeap& stream, Reach reach) = 0;
  virtual Extent grow(const Request& request, const std::shared_ptr<StreamHeap>& stream,
                      const Leeway& leeway) = 0;

  // Clears what a block's last owner has told the driver about it.
  virtual void renew(Extent /*block*/) {}

  // Tells of a free that took the slow path, so that `release` can take the oldest blocks first.
  virtual void note_free(Address /*block*/) {}

  // Returns how much went back to the driver.
  virtual Bytes release(const Release& release) = 0;

  // See Note [Huge pages]. `replace_huge_pages` takes those that lie finished in the stream's heap
  // or the shared heap.
  [[nodiscard]] virtual bool is_on_huge_pages(Extent /*block*/) { return false; }
  virtual void replace_huge_pages(StreamHeap& /*stream*/) {}

  // True if the block went straight back to the driver, in the order of the stream.
  virtual bool free_in_order(Address /*block*/, CUstream /*stream*/) { return false; }

  // Waits until the blocks of `free_in_order` are really free.
  virtual void finish_ordered_frees() {}

  // Forgets a block that is a driver allocation of its own, without freeing it.
  virtual bool disown(Address /*block*/) { return false; }

  // Whether free memory is on its way to the driver, and in no heap.
  [[nodiscard]] bool has_memory_in_transit() const noexcept { return in_transit_.load() != 0; }

  // Whether a moved page is still mapped at its old address. `release` unmaps what has finished.
  [[nodiscard]] virtual bool has_stale_mappings() { return false; }

  // For each size, the most blocks that were needed at once. Empty unless a block serves only its
  // own size.
  [[nodiscard]] virtual std::vector<Blocks> needed_blocks() const { return {}; }

  // See Note [Inheritance]. `let_children_have` takes live blocks in order of address.
  virtual void let_children_have(const std::vector<Extent>& /*blocks*/) {}
  virtual void withhold_from_children() noexcept {}

  virtual void enable_peer_access(int /*peer*/) {}

  // Null unless the arena is a region's.
  [[nodiscard]] virtual RegionPages* region_pages() noexcept { return nullptr; }

  // For a live block.
  [[nodiscard]] virtual SharedMemory memory_behind(Extent block) = 0;

  // Gives all memory back; nothing uses it any more. The addresses stay reserved until
  // `free_addresses`, so that a stale pointer cannot name a new block.
  virtual void close(bool context_alive) noexcept = 0;
  virtual void free_addresses() noexcept {}

  // Where a block that holds `address` would begin at the latest; null for a foreign address.
  [[nodiscard]] virtual Address search_start(Address address) = 0;

  // The least that it grows by, and the largest page that it has made. Zero if it has no pages.
  [[nodiscard]] virtual Bytes page_size() const noexcept { return 0; }
  [[nodiscard]] virtual Bytes largest_page() { return 0; }

 protected:
  // Takes finished memory out of the shared heap and frees it. What fails goes back there.
  Bytes give_back(const std::function<std::vector<Extent>()>& take,
                  const std::function<void(Extent)>& free);

  ArenaParts& parts_;
  SharedHeap& shared_;

 private:
  std::atomic<int> in_transit_ = 0;  // Threads in `give_back`. It guards no data.
};

}  // namespace warmpool
