// The pinned backing's growth: slabs, which the span heaps split.
#include <algorithm>
#include <stdexcept>

#include "memory/host.hpp"
#include "memory/slabs.hpp"
#include "pool/backing/backings.hpp"
#include "pool/backing/slab_sizes.hpp"
#include "pool/heaps/refill.hpp"

namespace warmpool {
namespace {

// A slab that needs a tract more for its alignment holds at least this.
constexpr Bytes kWorthPadding = 8 * kMiB;

constexpr std::size_t kSpansCompared = 16;

class SlabBacking final : public BackingStore {
 public:
  SlabBacking(const BackingSite& site, bool write_combined)
      : BackingStore(site, {.name = "slabs"}),
        slabs_(parts_.context, parts_.footprint, write_combined, !parts_.kind.internal) {
    parts_.blocks.expect_sparse();
  }

  Extent reuse(const Request& request, StreamHeap& stream, Reach reach) override {
    const auto shared = shared_.lock();
    return Refill(parts_, *shared, stream, request, reach).run();
  }

  Extent grow(const Request& request, const std::shared_ptr<StreamHeap>& stream,
              const Leeway& leeway) override {
    const Bytes least = least_slab_for(request);
    if (leeway.means == Means::wait_for_device) unpin_for(least);
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) {
      lock.lock();
      if (const Extent block = reuse(request, *stream, Reach::sparing)) return block;
    }
    const Bytes allowed = left_of(leeway.most, parts_.footprint.reserved());
    const bool small = request.zone() != kLargeZone;
    const Bytes padding = small && !slabs_.are_aligned() ? kTract : 0;
    if (least + padding > allowed) return {};
    const Bytes usual =
        usual_slab_for(request, !leeway.for_warm_up && has_outgrown_a_slab(request, *stream));
    Extent slab = usual + padding <= allowed ? slabs_.allocate(usual, small) : Extent{};
    if (!slab && least < usual) slab = slabs_.allocate(least, small);
    if (!slab) return {};
    return serve(request, *stream, slab);
  }

  // Unpinning waits for the device.
  Bytes release(const Release& release) override {
    if (release.patience == Patience::never_wait) return 0;
    const auto take = [&] {
      const auto shared = shared_.lock();
      dissolve_tracts(shared->zones, parts_.blocks);
      Bytes wanted = left_of(parts_.footprint.reserved(), release.keep);
      std::vector<Extent> taken;
      for (const Extent slab : free_slabs(*shared)) {
        if (wanted == 0) break;
        if (release.idle_for &&
            !shared->idle.is_older(slab, *release.idle_for, IdleClock::Clock::now()))
          continue;
        taken.push_back(slab);
        shared->zones[kLargeZone].cut(slab.begin, slab);
        wanted = left_of(wanted, slab.size);
      }
      return taken;
    };
    return give_back(take, [&](Extent slab) { slabs_.free(slab.begin); });
  }

  void let_children_have(const std::vector<Extent>& blocks) override {
    slabs_.let_children_have(blocks);
  }
  void withhold_from_children() noexcept override { slabs_.withhold_from_children(); }

  SharedMemory memory_behind(Extent /*block*/) override {
    throw std::logic_error("pinned blocks are not shared");
  }

  void close(bool context_alive) noexcept override { slabs_.close(context_alive); }
  void free_addresses() noexcept override { slabs_.free_addresses(); }

  Address search_start(Address address) override {
    return slabs_.slab_around(address) ? address : Address::null;
  }

 private:
  static Bytes piece_for(const Request& request) {
    return request.zone() == kLargeZone ? request.size : kTract;
  }

  static Bytes least_slab_for(const Request& request) {
    return round_up(piece_for(request), host::page_size());
  }

  [[nodiscard]] Bytes usual_slab_for(const Request& request, bool growing) const {
    Bytes step = slab_step(parts_.footprint.reserved());
    if (request.zone() != kLargeZone && !slabs_.are_aligned()) step = std::max(step, kWorthPadding);
    return round_up(slab_for(piece_for(request), step, growing), host::page_size());
  }

  bool has_outgrown_a_slab(const Request& request, StreamHeap& stream) {
    if (request.zone() != kLargeZone) return false;
    const Bytes size = request.size;
    const auto shared = shared_.lock();
    SpanHeap& heap = shared->zones[kLargeZone];
    // A free slab may lie partly in the stream's heap and partly in the shared one.
    stream.lock()->surrender(kLargeZone, heap);
    bool found = false;
    std::size_t compared = 0;
    heap.visit_from(smallest_outgrown_by(size), [&](const Span& span) {
      found = span.extent.size < size && slabs_.slab_around(span.extent.begin) == span.extent;
      return !found && ++compared < kSpansCompared;
    });
    return found;
  }

  // The smallest first.
  std::vector<Extent> free_slabs(SharedSpans& shared) const {
    std::vector<Extent> slabs;
    for (const Span& span : shared.zones[kLargeZone].spans()) {
      if (slabs_.slab_around(span.extent.begin) == span.extent) slabs.push_back(span.extent);
    }
    return slabs;
  }

  // Free slabs that are too small give way to one of `size`, if there is no room for it beside
  // them.
  void unpin_for(Bytes size) {
    const Bytes reserved = parts_.footprint.reserved();
    const Bytes excess = left_of(size, parts_.footprint.room());
    if (excess != 0 && excess <= reserved) release({reserved - excess});
  }

  Extent serve(const Request& request, StreamHeap& stream, Extent slab) {
    parts_.blocks.prepare(slab, kLargeZone);
    const Extent piece{request.zone() == kLargeZone ? slab.begin : round_up(slab.begin, kTract),
                       piece_for(request)};
    const auto shared = shared_.lock();
    for (const Span& span : shared->zones[kLargeZone].spans(kSmallestHole)) {
      if (slabs_.slab_around(span.extent.begin) != span.extent) parts_.has_holes = true;
    }
    for (const Extent rest :
         {Extent::between(slab.begin, piece.begin), Extent::between(piece.end(), slab.end())}) {
      if (rest) shared->zones[kLargeZone].insert(Span::finished(rest));
    }
    if (request.zone() == kLargeZone) return piece;
    return Refill(parts_, *shared, stream, request, Reach::sparing)
        .from_tracts(Span::finished(piece));
  }

  std::mutex mutex_;  // The growth mutex: threads that miss together share one slab.
  Slabs slabs_;
};

}  // namespace

std::unique_ptr<BackingStore> make_slab_backing(BackingSite& site) {
  return std::make_unique<SlabBacking>(site, false);
}

std::unique_ptr<BackingStore> make_write_combined_backing(BackingSite& site) {
  return std::make_unique<SlabBacking>(site, true);
}

}  // namespace warmpool
