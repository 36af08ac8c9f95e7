#include "pool/region/region_part.hpp"

#include <utility>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "memory/extents.hpp"
#include "pool/backing/region_pages.hpp"
#include "pool/kind_pools.hpp"

namespace warmpool {
namespace {

RegionPages& pages_of(const Arena& arena) { return *arena.backing().region_pages(); }

// Brings all finished memory to the shared heap.
void gather_finished(Tiers& tiers) {
  tiers.collect_from_graphs();
  const auto shared = tiers.shared.lock();
  shared->streams.drain_caches();
  shared->gather_all();
}

// Waits for all work that can reach the arena's pages. The fence of a block that was freed on
// another context's stream is in the arena's own context, so the last wait covers it.
void wait_for_every_user(Arena& arena) {
  const ContextWait& wait = arena.finisher.context_wait();
  wait.wait_for_current_sibling();
  wait.wait_for_other_devices();
  for (CUcontext context : arena.tiers.uses.other_contexts(arena.context().handle))
    wait.wait_for_foreign(context);
  arena.finisher.wait_for_all_streams();
}

// What may have contents of `extents`. Other threads may be freeing, so this subtracts what is
// known to be free: a list of the live blocks could miss one that is on its way to a graph's hold.
std::vector<Extent> with_contents(Tiers& tiers, const std::vector<Extent>& extents) {
  std::vector<Extent> free;
  tiers.graphs.list_temporaries(free);
  {
    const auto shared = tiers.shared.lock();
    for (const Zone zone : kAllZones) {
      for (const Span& span : shared->zones[zone].spans()) free.push_back(span.extent);
    }
  }
  return without(extents, free);
}

// Brings all that has been freed in a pause to the shared heap.
void finish_frees(Arena& arena) {
  gather_finished(arena.tiers);
  if (!arena.tiers.has_unfinished()) return;
  arena.finisher.wait_for_all_streams();
  gather_finished(arena.tiers);
}

[[noreturn]] void refuse_to_resume(const NamedRegion& region, const Arena& arena, Bytes needed) {
  const Footprint& footprint = arena.footprint();
  const bool limited = footprint.limit() <= footprint.device_room();
  const char* const cause = limited                     ? "the limit leaves"
                            : footprint.headroom() != 0 ? "the headroom leaves"
                                                        : "the device has";
  fail(Code::out_of_memory,
       formatted("cannot resume {} on device {}: it needs {}, and {} {} free\n  the region is "
                 "still paused, and nothing is lost\n  {}free blocks or pause another region, and "
                 "try again",
                 region.title(), arena.context().device, to_text(needed), cause,
                 to_text(footprint.room()), limited ? "raise WARMPOOL_LIMIT, " : ""));
}

// While it lives, this thread's blocks carry the tag.
class Labelled {
 public:
  explicit Labelled(std::string_view tag) noexcept
      : outer_(std::exchange(labels::current, Stamp(labels::of_tag(tag)))) {}
  Labelled(const Labelled&) = delete;
  Labelled& operator=(const Labelled&) = delete;
  ~Labelled() { labels::current = outer_; }

 private:
  Stamp outer_;
};

}  // namespace

RegionPart::RegionPart(NamedRegion& its_region, detail::KindPools& pools, RegionPart* its_older)
    : region(its_region),
      older(its_older),
      arenas(pools.device(), kRegionMemory),
      pools_(pools),
      saved_(pools[kSavedContentsRow]) {}

Arena* RegionPart::living_arena() {
  pools_[kDeviceRow].arenas().living();  // After a reset, this closes the regions' arenas too.
  return arenas.latest();
}

Arena* RegionPart::paused_arena() {
  const std::lock_guard lock(count_mutex_);
  return paused_.get() == arenas.latest() ? paused_.get() : nullptr;
}

void RegionPart::refuse_if_exported() {
  const Arena* arena = living_arena();
  if (const Address block = arena != nullptr ? arena->tiers.exports.first() : Address::null;
      block != Address::null) {
    fail(Code::not_supported,
         formatted("cannot pause {}: its block at {} is exported, and other processes would keep "
                   "the old pages\n  free that block first, or allocate it outside the region",
                   region.title(), to_text(block)));
  }
}

void RegionPart::prepare_pause(Contents contents) {
  Arena* arena = living_arena();
  if (arena == nullptr) return;
  {
    const std::lock_guard lock(count_mutex_);
    paused_ = arena->shared_from_this();
  }
  pages_of(*arena).keep(true);
  gather_finished(arena->tiers);  // The wait finishes only what has left the thread caches.
  wait_for_every_user(*arena);
  gather_finished(arena->tiers);
  if (contents == Contents::keep) save(*arena);
}

void RegionPart::save(Arena& arena) {
  const std::vector<Extent> extents = with_contents(arena.tiers, arena.footprint().ranges.list());
  detail::KindPool& pinned = pools_[kSavedContentsRow];
  const Bytes pinned_before = pinned.stats().reserved_bytes;
  const Labelled labelled("paused/" + region.name());
  try {
    saved_.save(arena.context(), extents);
  } catch (const OutOfMemory& error) {
    saved_.keep_only({});
    pinned.trim(pinned_before);
    fail(Code::out_of_memory,
         formatted("cannot pause {}: its contents of {} do not fit in pinned memory\n  the region "
                   "is still running; make room, or drop the contents\n{}",
                   region.title(), to_text(total_size(extents)), error.what()));
  }
}

void RegionPart::give_up_pages() noexcept {
  try {
    if (Arena* arena = paused_arena()) pages_of(*arena).give_up();
  } catch (...) {
    log::write_current_exception(LogLevel::warn);  // The part keeps its pages through the pause.
  }
  recount();
}

void RegionPart::restore_pages() {
  living_arena();
  Arena* arena = paused_arena();
  if (arena == nullptr || !pages_of(*arena).are_given_up()) return;
  finish_frees(*arena);
  RegionPages& pages = pages_of(*arena);
  const Bytes needed = pages.shed_free_addresses();
  if (pages.restore() || (pools_.make_room(*arena, needed) && pages.restore())) return;
  refuse_to_resume(region, *arena, needed);
}

void RegionPart::restore_contents() {
  Arena* arena = paused_arena();
  if (arena == nullptr || saved_.empty()) return;
  saved_.restore(arena->context(), with_contents(arena->tiers, arena->footprint().ranges.list()));
}

void RegionPart::run_again() noexcept {
  saved_.keep_only({});
  recount();
  if (Arena* arena = paused_arena()) pages_of(*arena).keep(false);
  std::shared_ptr<Arena> released;  // It may be the last reference, so it outlives the lock.
  const std::lock_guard lock(count_mutex_);
  released = std::move(paused_);
  set_aside_ = 0;
}

// The peak of live bytes is shared with the pool's other arenas, whose blocks take turns with the
// paused ones.
void RegionPart::recount() noexcept {
  try {
    const std::lock_guard lock(count_mutex_);
    if (!paused_ || paused_.get() != arenas.latest()) return;
    const Bytes now = pages_of(*paused_).are_given_up() ? paused_->tiers.sample().live_bytes : 0;
    paused_->footprint().peaks->shift(static_cast<std::int64_t>(std::exchange(set_aside_, now)) -
                                      static_cast<std::int64_t>(now));
  } catch (...) {
    log::write_current_exception(LogLevel::info);
  }
}

void RegionPart::drop_freed_contents() {
  const NamedRegion::Visit visit(region);
  if (visit.state() != NamedRegion::State::paused) return;
  living_arena();
  std::vector<Extent> wanted;
  if (Arena* arena = paused_arena()) {
    if (const std::lock_guard lock(saved_mutex_); saved_.empty()) return;
    if (!pages_of(*arena).are_given_up()) return;
    finish_frees(*arena);
    wanted = with_contents(arena->tiers, pages_of(*arena).unbacked());
  }
  const std::lock_guard lock(saved_mutex_);
  saved_.keep_only(wanted);
}

bool RegionPart::destroy() noexcept {
  if (!process::cuda_is_gone()) {
    region.remove(*this);
    saved_.keep_only({});
    paused_.reset();
  }
  return arenas.destroy();
}

}  // namespace warmpool
