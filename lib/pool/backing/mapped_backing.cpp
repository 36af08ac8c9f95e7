// The mapped backing: pages that are created, moved and released one by one.
#include <algorithm>

#include "memory/transports.hpp"
#include "pool/backing/backings.hpp"
#include "pool/backing/mapped_growth.hpp"
#include "pool/backing/region_pages.hpp"
#include "pool/heaps/refill.hpp"

namespace warmpool {
namespace {

class MappedBacking final : public BackingStore {
 public:
  MappedBacking(const BackingSite& site, const PageSizes& sizes, Bytes capacity)
      : BackingStore(site, {.name = "mapped", .is_mapped = true}),
        store_(parts_, sizes, capacity) {}

  bool open(Bytes granularity, std::string& reason) {
    if (!store_.space.open()) {
      reason = "too few addresses could be reserved";
      return false;
    }
    const Address vacant = store_.space.largest_vacant(Side::small, 1).front().begin;
    const Pages::Trial trial = store_.pages.choose_flags({vacant, granularity});
    if (trial.works && (trial.admits_peers || !is_automatic())) {
      if (!trial.findings.empty()) reason += "; " + trial.findings;
      return true;
    }
    reason = trial.findings;
    store_.space.close();
    return false;
  }

  Extent reuse(const Request& request, StreamHeap& stream, Reach reach) override {
    const auto shared = shared_.lock();
    return Refill(parts_, *shared, stream, request, reach).run();
  }

  Extent grow(const Request& request, const std::shared_ptr<StreamHeap>& stream,
              const Leeway& leeway) override {
    if (is_automatic()) late_transports_.look();
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) {
      lock.lock();
      if (const Extent block = reuse(request, *stream, Reach::sparing)) return block;
    }
    const driver::Scope scope(parts_.context.handle);
    store_.old_addresses.collect();
    return MappedGrowth(parts_, shared_, store_, request, stream, leeway).run();
  }

  Bytes release(const Release& release) override {
    const std::lock_guard lock(mutex_);
    if (closed_ || region_pages_.are_kept()) return 0;
    const driver::Scope scope(parts_.context.handle);
    const Bytes before = parts_.footprint.reserved();
    store_.old_addresses.collect();
    store_.release(take_finished(release, left_of(before, release.keep)));
    return before - parts_.footprint.reserved();
  }

  bool is_on_huge_pages(Extent block) override {
    const std::lock_guard lock(mutex_);
    return !store_.pages.visit_inside(block,
                                      [&](const Pages::Page& page) { return !is_huge(page); });
  }

  // Each span returns to the heap that it came from, so that no block's place changes.
  void replace_huge_pages(StreamHeap& stream) override {
    const std::lock_guard lock(mutex_);
    const driver::Scope scope(parts_.context.handle);
    store_.makes_huge_pages = false;
    const std::vector<IdlePage> shared = cut_huge_pages(shared_.lock()->zones[kLargeZone]);
    for (const IdlePage& page : shared) {
      if (store_.replace_with_smaller(page)) shared_.lock()->zones[kLargeZone].insert(page.span);
    }
    const std::vector<IdlePage> own = cut_huge_pages(stream.lock()->zones[kLargeZone]);
    for (const IdlePage& page : own) {
      const bool in_use = !stream.lock()->is_finished(page.span.latest);
      if (in_use || store_.replace_with_smaller(page)) stream.lock()->adopt(kLargeZone, page.span);
    }
  }

  bool has_stale_mappings() override {
    const std::lock_guard lock(mutex_);
    return store_.old_addresses.any_mapped();
  }

  void enable_peer_access(int peer) override {
    const std::lock_guard lock(mutex_);
    const driver::Scope scope(parts_.context.handle);
    store_.pages.grant(peer);
  }

  RegionPages* region_pages() noexcept override {
    return parts_.kind.pausable ? &region_pages_ : nullptr;
  }

  SharedMemory memory_behind(Extent block) override {
    const std::lock_guard lock(mutex_);
    SharedMemory memory{block, {}, {}};
    for (const Pages::Page& page : store_.pages.under(block)) {
      if (memory.pages.empty()) memory.allocation.begin = page.extent.begin;
      memory.allocation.size += page.extent.size;
      memory.pages.push_back({page.handle, page.extent.size});
    }
    return memory;
  }

  void close(bool /*context_alive*/) noexcept override {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    store_.pages.close();
    store_.old_addresses.forget();
  }

  void free_addresses() noexcept override {
    const std::lock_guard lock(mutex_);
    store_.space.close();
  }

  Address search_start(Address address) override {
    const std::lock_guard lock(mutex_);
    return store_.space.contains(address) ? address : Address::null;
  }

  [[nodiscard]] Bytes page_size() const noexcept override { return store_.sizes.smallest; }

  Bytes largest_page() override {
    const std::lock_guard lock(mutex_);
    return std::max(store_.pages.largest_created(), page_size());
  }

 private:
  [[nodiscard]] bool is_automatic() const noexcept {
    return parts_.settings.backing == Backing::automatic;
  }

  [[nodiscard]] bool is_huge(const Pages::Page& page) const noexcept {
    return page.extent.size > store_.sizes.middle;
  }

  std::vector<IdlePage> cut_huge_pages(SpanHeap& heap) {
    const auto choose = [&](const Pages::Page& page) {
      return is_huge(page) ? Choice::take : Choice::leave;
    };
    std::vector<IdlePage> idle;
    cut_idle_pages(heap, store_.pages, store_.sizes.middle, choose, idle);
    return idle;
  }

  std::vector<IdlePage> take_finished(const Release& release, Bytes excess) {
    const auto now = IdleClock::Clock::now();
    const auto shared = shared_.lock();
    dissolve_tracts(shared->zones, parts_.blocks);
    const auto choose = [&](const Pages::Page& page) {
      // The idle clock starts when it is first asked about a page, so it is asked about all.
      if (release.idle_for && (!shared->idle.is_older(page.extent, *release.idle_for, now) ||
                               page.extent.size > excess)) {
        return Choice::leave;
      }
      if (excess == 0) return Choice::stop;
      excess = left_of(excess, page.extent.size);
      return Choice::take;
    };
    std::vector<IdlePage> idle;
    cut_idle_pages(shared->zones[kLargeZone], store_.pages, page_size(), choose, idle);
    return idle;
  }

  LateTransportWatch late_transports_;

  std::mutex mutex_;  // The growth mutex; it guards what follows.
  bool closed_ = false;
  PageStore store_;
  RegionPages region_pages_{parts_, shared_, store_, mutex_};
};

}  // namespace

std::unique_ptr<BackingStore> make_mapped_backing(BackingSite& site) {
  const ArenaParts& parts = site.parts;
  const std::optional<Bytes> granularity = Pages::granularity(parts.context);
  if (!granularity) {
    site.reason = "the device has no virtual memory";
    return nullptr;
  }
  const Bytes capacity = std::min(parts.context.device_bytes, parts.footprint.limit_as_set());
  const Settings& settings = parts.settings;
  const PageSizes sizes =
      parts.kind.pausable
          ? PageSizes::choose_for_region(capacity, *granularity, settings.page_size)
          : PageSizes::choose(capacity, *granularity, settings.page_size, settings.compact);
  auto backing = std::make_unique<MappedBacking>(site, sizes, capacity);
  if (!backing->open(*granularity, site.reason)) return nullptr;
  return backing;
}

}  // namespace warmpool
