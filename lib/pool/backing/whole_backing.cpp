// The whole backing's slow path: a finished block of about the right size, or a new one.
#include <algorithm>

#include "memory/whole_blocks.hpp"
#include "pool/backing/backing_store.hpp"

namespace warmpool {
namespace {

class WholeBacking final : public BackingStore {
 public:
  WholeBacking(ArenaParts& parts, SharedHeap& shared)
      : parts_(parts),
        shared_(shared),
        blocks_(parts.context, parts.footprint, parts.settings.check) {
    parts.blocks.expect_sparse();
  }

  Extent reuse(const Request& request, StreamHeap& stream, Reach reach) override {
    if (parts_.settings.check) return {};
    const auto shared = shared_.lock();
    if (const Extent block = stream.lock()->take(request)) return block;
    SpanHeap& heap = shared->zones[request.zone()];
    shared->gather_for(request, stream, std::max(reach, Reach::usual));
    const Span* span = heap.find(request);
    return span != nullptr ? heap.cut(span->extent.begin, span->extent).extent : Extent{};
  }

  Extent grow(const Request& request, const std::shared_ptr<StreamHeap>& /*stream*/,
              const Leeway& leeway) override {
    if (leeway.means != Means::none) finish_ordered_frees();
    Extent block = allocate_within(request, leeway.most);
    // Cached blocks of other sizes make room. The driver packs small blocks together, so how many
    // it takes is not known beforehand.
    while (!block && leeway.means != Means::none) {
      const Bytes reserved = parts_.footprint.reserved();
      const Bytes room = parts_.footprint.room();
      if (request.padded() > reserved + room) break;
      const Bytes excess = std::max(left_of(request.padded(), room),
                                    left_of(reserved + request.padded(), leeway.most));
      // A kernel may be waiting for the thread that allocates.
      const bool need_not_wait = blocks_.can_free_async() && !parts_.settings.check;
      if (!need_not_wait && leeway.means != Means::wait_for_device) break;
      if (release({left_of(reserved, excess != 0 ? excess : kRegion),
                   need_not_wait ? Patience::never_wait : Patience::may_wait}) == 0)
        break;
      block = allocate_within(request, leeway.most);
    }
    // The driver puts blocks of any size side by side, so every region has the finest grain.
    if (block) parts_.blocks.prepare({block.begin, kUnit}, kTinyZone);
    return block;
  }

  Bytes release(const Release& release) override {
    const bool may_wait = release.patience == Patience::may_wait;
    if (!may_wait && !blocks_.can_free_async()) return 0;
    const Bytes released = give_back(
        shared_, [&] { return take_finished(release); },
        [&](Extent block) {
          may_wait ? blocks_.free(block.begin) : blocks_.free_async(block.begin);
        });
    // Under `check` that could wait for the program's work.
    if (!may_wait && released != 0 && !parts_.settings.check) blocks_.finish_frees();
    return released;
  }

  [[nodiscard]] std::vector<Blocks> needed_blocks() const override { return blocks_.most_held(); }

  // So that compute-sanitizer sees the free where the program made it.
  bool free_in_order(Address block, CUstream stream) override {
    if (!parts_.settings.check || !blocks_.can_free_async()) return false;
    blocks_.free_after(block, stream);
    return true;
  }

  bool disown(Address block) override { return blocks_.disown(block); }

  void finish_ordered_frees() override {
    if (parts_.settings.check) blocks_.finish_frees();
  }

  void enable_peer_access(int peer) override { blocks_.enable_peer_access(peer); }

  SharedMemory memory_behind(Extent block) override {
    return {block, blocks_.allocation_of(block.begin), {}};
  }

  void close(bool context_alive) noexcept override { blocks_.close(context_alive); }

  Address search_start(Address address) override { return blocks_.block_around(address).begin; }

 private:
  Extent allocate_within(const Request& request, Bytes most) {
    const std::lock_guard lock(mutex_);
    if (request.padded() > left_of(most, parts_.footprint.reserved())) return {};
    return blocks_.allocate(request);
  }

  // The largest first, for the fewest driver calls.
  std::vector<Extent> take_finished(const Release& release) {
    Bytes wanted = left_of(parts_.footprint.reserved(), release.keep);
    const auto now = IdleClock::Clock::now();
    std::vector<Extent> blocks;
    const auto shared = shared_.lock();

    for (const Zone zone : {kLargeZone, kMediumZone, kSmallZone, kTinyZone}) {
      SpanHeap& heap = shared->zones[zone];
      for (std::vector<Span> spans = heap.spans(); wanted > 0 && !spans.empty(); spans.pop_back()) {
        const Extent block = spans.back().extent;
        if (release.idle_for && !shared->idle.is_older(block, *release.idle_for, now)) continue;
        blocks.push_back(block);
        heap.cut(block.begin, block);
        wanted = left_of(wanted, block.size);
      }
    }
    return blocks;
  }

  ArenaParts& parts_;
  SharedHeap& shared_;
  std::mutex mutex_;  // The growth mutex: threads that grow together keep to one ceiling.
  WholeBlocks blocks_;
};

}  // namespace

std::unique_ptr<BackingStore> make_whole_backing(ArenaParts& parts, SharedHeap& shared) {
  return std::make_unique<WholeBacking>(parts, shared);
}

}  // namespace warmpool
