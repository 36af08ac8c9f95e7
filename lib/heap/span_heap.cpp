#include "heap/span_heap.hpp"

#include <cassert>
#include <stdexcept>
#include <utility>

namespace warmpool {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

}  // namespace

[[gnu::always_inline]] inline SpanNode& SpanHeap::add(const Span& span) {
  assert(span.extent && by_begin_.find(span.extent.begin) == nullptr);
  by_begin_.make_room(count_ + 1);
  by_end_.make_room(count_ + 1);
  SpanNode& node = nodes_.take();
  node.span = span;
  by_begin_.insert(node);
  by_end_.insert(node);
  bins_.insert(node);
  ++count_;
  open_.bytes += open_bytes(span);
  return node;
}

[[gnu::always_inline]] inline void SpanHeap::remove(SpanNode& node) noexcept {
  --count_;
  bins_.erase(node);
  by_end_.erase(node);
  by_begin_.erase(node);
  nodes_.give_back(node);
}

// Puts `merged` in the place of its neighbours, one of which may be null.
[[gnu::always_inline]] inline SpanNode& SpanHeap::replace(SpanNode* low, SpanNode* high,
                                                          const Span& merged) noexcept {
  if (low == nullptr) {
    by_begin_.erase(*high);
    high->span = merged;
    by_begin_.insert(*high);
    bins_.update(*high);
    return *high;
  }
  if (high != nullptr) remove(*high);
  by_end_.erase(*low);
  low->span = merged;
  by_end_.insert(*low);
  bins_.update(*low);
  return *low;
}

// As `insert`, but quicker, since no epoch is later than the open one.
void SpanHeap::put(Extent block) {
  assert(block && by_begin_.find(block.begin) == nullptr && by_end_.find(block.end()) == nullptr);
  SpanNode* low = by_end_.find(block.begin);
  SpanNode* high = by_begin_.find(block.end());
  if (apart_) [[unlikely]] {
    if (low != nullptr && low->span.latest != open_.epoch) low = nullptr;
    if (high != nullptr && high->span.latest != open_.epoch) high = nullptr;
  }
  if (fit_ == Fit::whole || (low == nullptr && high == nullptr)) {
    add(Span::freed(block, open_.epoch));
    bytes_ += block.size;
    return;
  }
  const Epoch epoch = open_.epoch;
  Address begin = block.begin;
  Address end = block.end();
  Address recent_begin = begin;
  Address recent_end = end;
  Epoch earlier = Epoch::finished;
  Bytes was_open = 0;
  const auto absorb = [&](const Span& span) {
    const bool open = span.latest == epoch;
    earlier = std::max(earlier, open ? span.earlier : span.latest);
    was_open += open ? span.recent.size : 0;
    return open;
  };
  if (low != nullptr) {
    begin = low->span.extent.begin;
    if (absorb(low->span)) recent_begin = low->span.recent.begin;
  }
  if (high != nullptr) {
    end = high->span.extent.end();
    if (absorb(high->span)) recent_end = high->span.recent.end();
  }
  const Span merged{
      {begin, end - begin}, {recent_begin, recent_end - recent_begin}, epoch, earlier};
  open_.bytes += merged.recent.size - was_open;
  bytes_ += block.size;
  replace(low, high, merged);
}

void SpanHeap::insert(const Span& span) {
  assert(span.recent && span.extent.overlap(span.recent) == span.recent);
  assert(span.earlier <= span.latest);
  SpanNode* low = fit_ == Fit::split ? by_end_.find(span.extent.begin) : nullptr;
  SpanNode* high = fit_ == Fit::split ? by_begin_.find(span.extent.end()) : nullptr;
  if (low == nullptr && high == nullptr) {
    add(span);
    bytes_ += span.extent.size;
    return;
  }
  Span merged = span;
  if (low != nullptr) merged = Span::merged(low->span, merged);
  if (high != nullptr) merged = Span::merged(merged, high->span);
  for (const SpanNode* node : {low, high})
    open_.bytes -= node != nullptr ? open_bytes(node->span) : 0;
  open_.bytes += open_bytes(merged);
  bytes_ += span.extent.size;
  // First in its bin, where even a bounded search finds it.
  SpanNode& node = replace(low, high, merged);
  bins_.erase(node);
  bins_.insert(node);
}

void SpanHeap::set_frontier(Address frontier) noexcept {
  for (const Address edge : {std::exchange(bins_.frontier, frontier), frontier}) {
    if (SpanNode* node = by_end_.find(edge)) bins_.update(*node);
  }
}

const Span* SpanHeap::beginning_at(Address address) const noexcept {
  const SpanNode* node = by_begin_.find(address);
  return node != nullptr ? &node->span : nullptr;
}

const Span* SpanHeap::ending_at(Address address) const noexcept {
  const SpanNode* node = by_end_.find(address);
  return node != nullptr ? &node->span : nullptr;
}

Extent SpanHeap::take(Bytes size) {
  SpanNode* node = bins_.best_fit(size);
  if (node == nullptr || !may_serve(node->span, size)) return {};
  const Extent extent = node->span.extent;
  if (extent.size == size || fit_ == Fit::whole) {
    open_.bytes -= open_bytes(node->span);
    remove(*node);
    bytes_ -= extent.size;
    return extent;
  }
  by_begin_.erase(*node);
  const Bytes was_open = open_bytes(node->span);
  node->span.drop_front(size);
  open_.bytes -= was_open - open_bytes(node->span);
  by_begin_.insert(*node);
  bins_.update(*node);
  bytes_ -= size;
  return {extent.begin, size};
}

Extent SpanHeap::take(const Request& request) {
  if (request.is_plain()) return take(request.size);
  const Span* span = find(request);
  if (span == nullptr) return {};
  const Extent extent = span->extent;
  const Extent aligned{round_up(extent.begin, request.alignment), request.size};
  return cut(extent.begin, fit_ == Fit::whole ? extent : aligned).extent;
}

const Span* SpanHeap::find(const Request& request) const noexcept {
  if (request.alignment == kUnit) {
    const SpanNode* node = bins_.best_fit(request.size);
    return node != nullptr && fits(fit_, node->span.extent, request) ? &node->span : nullptr;
  }
  for (unsigned bin = bins_.first_from(Bins::bin_of(request.size)); bin != Bins::kNone;
       bin = bins_.first_from(bin + 1)) {
    unsigned compared = 0;
    for (const SpanNode* node = bins_.head(bin); node != nullptr && compared < Bins::kMostCompared;
         node = node->bin_next, ++compared) {
      if (fits(fit_, node->span.extent, request)) return &node->span;
    }
  }
  return nullptr;
}

Span SpanHeap::cut(Address begin, Extent part) {
  assert(by_begin_.find(begin) != nullptr);
  SpanNode& node = *by_begin_.find(begin);
  const Span span = node.span;
  assert(span.extent.overlap(part) == part && (fit_ == Fit::split || part == span.extent));
  open_.bytes -= open_bytes(span);
  remove(node);
  bytes_ -= part.size;
  if (const Extent low = Extent::between(begin, part.begin)) add(span.part(low));
  if (const Extent high = Extent::between(part.end(), span.extent.end())) add(span.part(high));
  if (watcher_ != nullptr) watcher_->on_cut(part);
  return span.part(part);
}

std::vector<Span> SpanHeap::spans(Bytes at_least) const {
  std::vector<Span> found;
  visit_from(at_least, [&](const Span& span) {
    found.push_back(span);
    return true;
  });
  return found;
}

Bytes SpanHeap::bytes_finished_by(Epoch epoch) const noexcept {
  unsigned left = 64;
  Bytes finished = 0;
  visit_largest([&](const Span& span) {
    for (const Extent part : span.finished_by(epoch)) finished += part.size;
    return --left != 0;
  });
  return finished;
}

Bytes SpanHeap::largest_span() const noexcept {
  unsigned left = Bins::kMostCompared;
  Bytes largest = 0;
  visit_largest([&](const Span& span) {
    largest = std::max(largest, span.extent.size);
    return --left != 0;
  });
  return largest;
}

Bytes SpanHeap::verify() const {
  Bytes total = 0;
  Bytes open = 0;
  const std::vector<Span> all = spans();
  for (const Span& span : all) {
    const Extent extent = span.extent;
    const SpanNode* node = by_begin_.find(extent.begin);
    require(node != nullptr && node == by_end_.find(extent.end()), "a span is not indexed");
    require(node->bin == bins_.bin_for(extent), "a span is in the wrong bin");
    require(extent && extent.inner(kUnit) == extent, "a span is empty or misaligned");
    require(span.recent && extent.overlap(span.recent) == span.recent, "a recent part is outside");
    require(span.earlier <= span.latest && span.latest <= open_.epoch, "epochs are out of order");
    require(fit_ == Fit::whole || ever_apart_ || by_begin_.find(extent.end()) == nullptr,
            "neighbours are not merged");
    total += extent.size;
    open += open_bytes(span);
  }
  require(total == bytes_ && all.size() == count_, "a heap's counts are wrong");
  return open;
}

Bytes ZoneHeaps::largest_span() const noexcept {
  Bytes largest = 0;
  for (const SpanHeap& heap : heaps_) largest = std::max(largest, heap.largest_span());
  return largest;
}

void ZoneHeaps::verify(std::vector<Extent>& extents) const {
  Bytes open_bytes = 0;
  for (const SpanHeap& heap : heaps_) {
    open_bytes += heap.verify();
    for (const Span& span : heap.spans()) extents.push_back(span.extent);
  }
  require(open_bytes == open.bytes, "the unfenced bytes are miscounted");
}

}  // namespace warmpool
