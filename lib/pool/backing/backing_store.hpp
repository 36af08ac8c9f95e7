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

enum class Patience { may_wait, never_wait };  // For the device.

// What to give back of the shared heap.
struct Release {
  Bytes keep = 0;  // It stops once no more than this is reserved.
  Patience patience = Patience::may_wait;
  std::optional<std::chrono::milliseconds> idle_for = std::nullopt;
};

// What a growth may do to make room.
enum class Means {
  none,
  rearrange,        // Move idle pages, or give finished memory back where that needs no wait.
  wait_for_device,  // Also give back memory whose release waits for the device.
};

// How far one growth may go. The first two are figures for the reserved bytes.
struct Leeway {
  // It prefers new memory to its means up to here, and while `leave_free` stays free on the device.
  Bytes preferred = Footprint::kNoLimit;
  // What its means cannot provide may be new memory up to here.
  Bytes most = Footprint::kNoLimit;
  Bytes leave_free = 0;
  Means means = Means::none;
  bool apart = false;        // See Note [Growing apart].
  bool for_warm_up = false;  // The block will be split into smaller ones.
};

// What lies behind a stream heap's miss, for one backing. Call it with no lock held.
class BackingStore {
 public:
  BackingStore() = default;
  BackingStore(const BackingStore&) = delete;
  BackingStore& operator=(const BackingStore&) = delete;
  virtual ~BackingStore() = default;

  // These two give a block that `stream` may use at once, or none. The first neither asks the
  // driver for memory nor waits.
  virtual Extent reuse(const Request& request, StreamHeap& stream, Reach reach) = 0;
  virtual Extent grow(const Request& request, const std::shared_ptr<StreamHeap>& stream,
                      const Leeway& leeway) = 0;

  // Returns how much went back to the driver.
  virtual Bytes release(const Release& release) = 0;

  // See Note [Huge pages]. The second is for those that lie finished in the stream's or the shared
  // heap.
  [[nodiscard]] virtual bool is_on_huge_pages(Extent /*block*/) { return false; }
  virtual void replace_huge_pages(StreamHeap& /*stream*/) {}

  // True if the block went straight back to the driver, in the order of the stream.
  virtual bool free_in_order(Address /*block*/, CUstream /*stream*/) { return false; }

  // Waits until such blocks are really free.
  virtual void finish_ordered_frees() {}

  // Forgets a block that is a driver allocation of its own, without freeing it.
  virtual bool disown(Address /*block*/) { return false; }

  // Whether free memory is on its way to the driver, and in no heap.
  [[nodiscard]] bool has_memory_in_transit() const noexcept { return in_transit_.load() != 0; }

  // Whether a moved page is still mapped at its old address. `release` unmaps what has finished.
  [[nodiscard]] virtual bool has_stale_mappings() { return false; }

  // For after a change of the limit or of the warm bytes.
  virtual void review_budget() {}

  // The blocks that were needed at most of each size, where only their own size serves them.
  [[nodiscard]] virtual std::vector<Blocks> needed_blocks() const { return {}; }

  // See Note [Inheritance]. The first takes live blocks in order of address, and the second undoes
  // it.
  virtual void let_children_have(const std::vector<Extent>& /*blocks*/) {}
  virtual void withhold_from_children() noexcept {}

  virtual void enable_peer_access(int /*peer*/) {}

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
  Bytes give_back(SharedHeap& shared, const std::function<std::vector<Extent>()>& take,
                  const std::function<void(Extent)>& free);

 private:
  std::atomic<int> in_transit_ = 0;  // Threads in `give_back`. It guards no data.
};

// Null if the device has no virtual memory that works, or too few addresses can be reserved;
// `reason` then says which. Otherwise it gains what the pages had to do without.
std::unique_ptr<BackingStore> make_mapped_backing(ArenaParts& parts, SharedHeap& shared,
                                                  std::string& reason);
std::unique_ptr<BackingStore> make_whole_backing(ArenaParts& parts, SharedHeap& shared);
std::unique_ptr<BackingStore> make_slab_backing(ArenaParts& parts, SharedHeap& shared);

}  // namespace warmpool
