#include "pool/region/region_parts.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "pool/kind_pools.hpp"

namespace warmpool {

RegionParts::~RegionParts() {
  for (RegionPart* part = newest(); part != nullptr;) delete std::exchange(part, part->older);
}

RegionPart* RegionParts::find(const NamedRegion& region) const noexcept {
  RegionPart* part = newest();
  while (part != nullptr && &part->region != &region) part = part->older;
  return part;
}

RegionPart* RegionParts::holding(Address block) const noexcept {
  for (RegionPart* part = newest(); part != nullptr; part = part->older) {
    const Arena* arena = part->arenas.latest();
    if (arena != nullptr && arena->blocks().at(block)) return part;
  }
  return nullptr;
}

void RegionParts::note_free(const Arena& arena) const noexcept {
  for (RegionPart* part = newest(); part != nullptr; part = part->older) {
    if (part->arenas.latest() == &arena) return part->recount();
  }
}

bool RegionParts::is_open(const NamedRegion& region) const noexcept {
  const RegionPart* part = find(region);
  return part != nullptr && part->arenas.latest() != nullptr;
}

Arena& RegionParts::open(NamedRegion& region, const Arena& own) {
  if (!own.backing().traits.is_mapped) {
    fail(Code::not_supported,
         formatted(
             "cannot allocate in {}: a region needs the mapped backing, and the pool has the "
             "{} one, because {}\n  {}, or allocate outside the region",
             region.title(), own.backing().traits.name, own.backing_reason(),
             pools_.device().settings.check
                 ? "turn WARMPOOL_CHECK off"
                 : "set WARMPOOL_BACKING=mapped if no block of the pool goes to MPI, UCX or NCCL"));
  }
  RegionPart* part = find(region);
  return (part != nullptr ? *part : add(region)).arenas.open();
}

RegionPart& RegionParts::add(NamedRegion& region) {
  const std::lock_guard lock(mutex_);
  if (RegionPart* known = find(region)) return *known;
  auto part = std::make_unique<RegionPart>(region, pools_, newest());
  region.add(*part);
  try {
    pools_[kDeviceRow].arenas().lead(part->arenas);
  } catch (...) {
    region.withdraw(*part);
    throw;
  }
  newest_.store(part.get(), std::memory_order_release);
  return *part.release();
}

std::string RegionParts::describe_others(const Arena& arena) const {
  const NamedRegion* its_region = nullptr;
  Bytes in_regions = 0;
  for (const RegionPart* part = newest(); part != nullptr; part = part->older) {
    const Arena* each = part->arenas.latest();
    if (each == &arena) its_region = &part->region;
    if (each != nullptr && each != &arena) in_regions += each->footprint().reserved();
  }
  std::string text;
  if (its_region != nullptr) {
    text = formatted("\n  the block was for {}, which holds {}", its_region->title(),
                     to_text(arena.footprint().reserved()));
  }
  if (in_regions == 0) return text;
  return text + formatted("\n  {} of the pool is in {}regions, which a pause would give back",
                          to_text(in_regions), its_region != nullptr ? "other " : "");
}

}  // namespace warmpool
