#include "pool/backing/mapped_growth.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "pool/heaps/refill.hpp"

namespace warmpool {
namespace {

// A gap is halved only if it holds this many of the blocks that are asked for.
constexpr Bytes kRoomyGap = 8;

// A region takes ahead at most this share of the room that is left.
constexpr Bytes kShareOfRoomAhead = 4;

}  // namespace

Extent MappedGrowth::run() {
  try {
    if (claim_window() && find_pages()) return finish();
  } catch (...) {
    undo();
    throw;
  }
  undo();
  return {};
}

bool MappedGrowth::claim_window() {
  const bool large = request_.zone() == kLargeZone;
  const Side side = large ? Side::large : Side::small;
  const Bytes page = store_.sizes.smallest;
  // Addresses cost nothing, so a block that is aligned to pages gets no padding.
  const bool is_aligned = request_.alignment >= page;
  const Bytes size = large && !is_aligned ? request_.padded() : round_up(request_.size, page);
  device_room_ = parts_.footprint.device_room();
  if (size > new_bytes_allowed(leeway_.most, 0) + parts_.footprint.reserved()) return false;
  const auto claim = [&] {
    return is_aligned ? claim_aligned(side, size) : search_window(side, size);
  };
  if (!claim() && !(store_.space.extend(side, size + request_.alignment) && claim())) return false;
  if (parts_.kind.pausable && large) claim_ahead();
  holes_ = claim_.vacant;
  for (const Extent pages : claim_.vacant) store_.space.occupy(pages);
  return true;
}

// See Note [Pages of a region].
void MappedGrowth::claim_ahead() {
  if (claim_.vacant.empty()) return;
  const Bytes room = new_bytes_allowed(leeway_.preferred, leeway_.leave_free);
  const Bytes wanted = std::min(store_.sizes.stride(parts_.footprint.reserved() + lacking_),
                                round_down(room / kShareOfRoomAhead, store_.sizes.smallest));
  Extent& last = claim_.vacant.back();
  const Extent gap = store_.space.vacant_around(Side::large, last.begin);
  const Bytes more = std::min(left_of(wanted, lacking_), gap.end() - last.end());
  last.size += more;
  lacking_ += more;
}

bool MappedGrowth::claim_aligned(Side side, Bytes size) {
  for (const Extent gap : store_.space.largest_vacant(side, 1)) {
    if (!fits(Fit::split, gap, {size, request_.alignment})) continue;
    claim_.vacant = {{round_up(gap.begin, request_.alignment), size}};
    lacking_ = size;
    return true;
  }
  return false;
}

bool MappedGrowth::search_window(Side side, Bytes size) {
  const auto shared = shared_.lock();
  const auto own = stream_->lock();
  WindowSearch::Sources sources{.space = &store_.space, .side = side};
  if (side == Side::large) {
    sources.own = &own->zones[kLargeZone];
    sources.shared = &shared->zones[kLargeZone];
  }
  WindowSearch search(sources, size, store_.sizes.smallest);
  if (!search.window().extent) return false;
  lacking_ = search.window().vacant;
  const bool uses_no_span = lacking_ >= size;
  if (leeway_.apart && side == Side::large && uses_no_span) {
    lacking_ = round_up(size, store_.sizes.smallest);
    claim_.vacant = {{place_apart(own->zones[kLargeZone].frontier()), lacking_}};
  } else {
    claim_ = search.claim();
  }
  return true;
}

// Note [Growing apart]: threads that grow in turn at one frontier get addresses that alternate
// between them, so none of their spans can merge, and each needs a tenth more memory. A stream
// therefore goes on where it last grew, or else begins in the middle of the largest gap.
Address MappedGrowth::place_apart(Address frontier) const {
  const Extent own = store_.space.vacant_around(Side::large, frontier);
  if (own.size >= lacking_) return own.begin;
  const Extent gap = store_.space.largest_vacant(Side::large, 1).front();
  const bool is_roomy = gap.size / kRoomyGap >= lacking_;
  return gap.begin + (is_roomy ? round_down(gap.size / 2, store_.sizes.smallest) : 0);
}

Bytes MappedGrowth::new_bytes_allowed(Bytes ceiling, Bytes leave_free) const {
  const Footprint& footprint = parts_.footprint;
  const Bytes room = footprint.room_given(left_of(device_room_, leave_free));
  return round_down(std::min(room, left_of(ceiling, footprint.reserved())), store_.sizes.smallest);
}

bool MappedGrowth::find_pages() {
  const Bytes preferred = new_bytes_allowed(leeway_.preferred, leeway_.leave_free);
  const bool may_move = leeway_.means != Means::none;
  if (lacking_ > preferred) {
    const Bytes allowed = new_bytes_allowed(leeway_.most, 0);
    if (!may_move || (lacking_ > allowed && !has_idle_pages(lacking_ - allowed))) return false;
    move_pages_until(preferred);
    if (lacking_ > preferred) release_oversized_pages(lacking_ - preferred);
    if (lacking_ > new_bytes_allowed(leeway_.most, 0)) return false;
  }
  create_pages();
  // The device can have less to give than it said.
  if (lacking_ != 0 && may_move) move_pages_until(0);
  if (lacking_ != 0 && may_move) {
    release_oversized_pages(lacking_);
    create_pages();
  }
  return lacking_ == 0;
}

bool MappedGrowth::has_idle_pages(Bytes wanted) {
  const auto in = [&](const ZoneHeaps& zones) {
    return idle_page_bytes(zones[kLargeZone], store_.pages, store_.sizes.smallest, wanted);
  };
  const auto shared = shared_.lock();
  return in(shared->zones) + in(stream_->lock()->zones) >= wanted;
}

void MappedGrowth::move_pages_until(Bytes still_lacking) {
  const auto choose = [&](const Pages::Page& page) {
    if (lacking_ <= still_lacking) return Choice::stop;
    return place(page.handle, page.extent.size) ? Choice::take : Choice::leave;
  };
  const auto shared = shared_.lock();
  const auto own = stream_->lock();
  for (ZoneHeaps* zones : {&shared->zones, &own->zones}) {
    cut_idle_pages((*zones)[kLargeZone], store_.pages, store_.sizes.smallest, choose, donors_);
  }
}

// A page can be mapped only whole. Pages that are too large for every hole are released, to make
// room for smaller new ones.
void MappedGrowth::release_oversized_pages(Bytes wanted) {
  Bytes found = 0;
  const auto choose = [&](const Pages::Page& page) {
    if (found >= wanted) return Choice::stop;
    found += page.extent.size;
    return Choice::take;
  };
  std::vector<IdlePage> idle;
  {
    const auto shared = shared_.lock();
    SpanHeap& finished = shared->zones[kLargeZone];
    const auto own = stream_->lock();
    own->surrender(kLargeZone, finished);
    cut_idle_pages(finished, store_.pages, store_.sizes.smallest, choose, idle);
  }
  store_.release(idle);
  if (found != 0) device_room_ = parts_.footprint.device_room();
}

void MappedGrowth::create_pages() {
  const PageSizes& sizes = store_.sizes;
  const Bytes suited = sizes.for_block(request_.size);
  const bool may_be_huge = store_.makes_huge_pages && !leeway_.for_warm_up && parts_.warm() == 0;
  const Bytes largest = may_be_huge ? suited : std::min(suited, sizes.middle);
  const Bytes total = parts_.footprint.reserved() + lacking_;
  while (lacking_ != 0) {
    const Bytes size = parts_.kind.pausable ? sizes.in_region(largest_hole(), total)
                                            : std::min(largest, std::bit_floor(largest_hole()));
    const std::optional<Pages::Handle> handle = store_.pages.create(size);
    if (!handle) return;
    created_.push_back(*handle);
    place(*handle, size);
  }
}

Bytes MappedGrowth::largest_hole() const {
  return std::ranges::max(holes_, {}, &Extent::size).size;
}

// Gives the page the lowest addresses of the first hole that holds it. False if none does.
bool MappedGrowth::place(Pages::Handle handle, Bytes size) {
  const auto hole = std::ranges::find_if(holes_, [&](Extent each) { return each.size >= size; });
  if (hole == holes_.end()) return false;
  placed_.push_back({handle, {hole->begin, size}});
  *hole = {hole->begin + size, hole->size - size};
  lacking_ -= size;
  return true;
}

Extent MappedGrowth::finish() {
  for (const Extent pages : claim_.vacant) parts_.blocks.prepare(pages, kLargeZone);
  store_.pages.map(placed_, claim_.vacant);
  parts_.footprint.moved(donors_.size());
  created_.clear();
  const Epoch epoch = retire_old_addresses();
  Claim claim = std::exchange(claim_, {});
  for (const Extent pages : claim.vacant) {
    parts_.footprint.ranges.add(pages);
    claim.spans.push_back(Span::freed(pages, epoch));
  }
  return request_.zone() == kLargeZone ? serve_large(claim.spans)
                                       : serve_small(claim.spans.front());
}

// Note [Page moves]: the stream may still be using a moved page at its old address. Work at the
// new address is ordered after that, so the host need not wait: the page is mapped twice until
// the old use has finished. Returns the epoch that the new address inherits.
Epoch MappedGrowth::retire_old_addresses() {
  Epoch latest = Epoch::finished;
  for (const Span& old : joined_spans(std::exchange(donors_, {}))) {
    parts_.footprint.ranges.remove(old.extent);
    latest = std::max(latest, old.latest);
    if (stream_->lock()->is_finished(old.latest)) {
      store_.old_addresses.vacate(old.extent);
    } else {
      store_.old_addresses.vacate_after(old.extent, {stream_, old.latest});
    }
  }
  const auto own = stream_->lock();
  if (latest > own->fences.fenced()) own->fence_wanted = true;
  return latest;
}

Extent MappedGrowth::serve_large(const std::vector<Span>& spans) {
  const auto own = stream_->lock();
  for (const Span& span : spans) own->adopt(kLargeZone, span);
  own->zones[kLargeZone].set_frontier(spans.back().extent.end());
  return own->take(request_);
}

Extent MappedGrowth::serve_small(const Span& pages) {
  const Extent tracts{pages.extent.begin, Refill::tracts_for(request_).size};
  const auto shared = shared_.lock();
  if (const Extent rest = Extent::between(tracts.end(), pages.extent.end())) {
    put_back(*shared, pages.part(rest));
  }
  return Refill(parts_, *shared, *stream_, request_, Reach::sparing)
      .from_tracts(pages.part(tracts));
}

void MappedGrowth::undo() {
  for (const Extent pages : claim_.vacant) store_.old_addresses.vacate(pages);
  store_.pages.release(created_);
  const auto shared = shared_.lock();
  for (const Span& span : claim_.spans) put_back(*shared, span);
  for (const IdlePage& donor : donors_) put_back(*shared, donor.span);
}

void MappedGrowth::put_back(SharedSpans& shared, const Span& span) {
  if (span.latest == Epoch::finished) {
    shared.zones[kLargeZone].insert(span);
  } else {
    stream_->lock()->adopt(kLargeZone, span);
  }
}

}  // namespace warmpool
