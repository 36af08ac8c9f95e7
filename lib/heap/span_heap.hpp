#pragma once

#include <array>
#include <cassert>
#include <vector>

#include "heap/bins.hpp"
#include "heap/edge_index.hpp"
#include "heap/size_class.hpp"

namespace warmpool {

enum class Fit {
  split,  // Spans are split and merged.
  whole,  // A span is one driver allocation, and serves requests up to an eighth smaller.
};

// Whether a free extent can serve a request.
constexpr bool fits(Fit fit, Extent extent, const Request& request) {
  const Address begin = round_up(extent.begin, request.alignment);
  return begin + request.size <= extent.end() &&
         (fit == Fit::split ||
          (begin == extent.begin &&
           extent.size - request.size <= request.most_slack.value_or(extent.size / 8)));
}

class CutWatcher {
 public:
  virtual void on_cut(Extent part) noexcept = 0;

 protected:
  ~CutWatcher() = default;
};

// Free spans, handed out by best fit. Its owner locks it.
class SpanHeap {
 public:
  SpanHeap(Fit fit, OpenEpoch& open) : fit_(fit), open_(open) {}
  SpanHeap(const SpanHeap&) = delete;
  SpanHeap& operator=(const SpanHeap&) = delete;

  void set_fit(Fit fit) noexcept {
    assert(count_ == 0);
    fit_ = fit;
  }

  // `take` gives an empty extent if nothing fits.
  Extent take(Bytes size);
  Extent take(const Request& request);

  // Adds a block that is freed in the open epoch.
  void put(Extent block);
  // Adds a span. The next `take` succeeds if the span is large enough for it.
  void insert(const Span& span);

  // Note [Epochs apart]: a span remembers two epochs. A stream that frees one neighbour after
  // another while it lags by two fences would therefore never have anything finished. While `apart`
  // is true, a freed block merges only with spans of the open epoch.
  void keep_epochs_apart(bool apart) noexcept {
    apart_ = apart;
    ever_apart_ |= apart;
  }

  // Spares the first span a malloc.
  void prepare() { nodes_.prepare(); }

  // Says where the heap has last grown; see Note [Frontier].
  void set_frontier(Address frontier) noexcept;
  [[nodiscard]] Address frontier() const noexcept { return bins_.frontier; }

  // The span that `take` would use, or null. Valid until the heap changes.
  [[nodiscard]] const Span* find(const Request& request) const noexcept;

  // Removes and returns `part` of the span that begins at `begin`.
  Span cut(Address begin, Extent part);
  void watch_cuts(CutWatcher& watcher) noexcept { watcher_ = &watcher; }

  // The spans of about `at_least` bytes and more, smaller ones first.
  [[nodiscard]] std::vector<Span> spans(Bytes at_least = 0) const;

  // Calls `visit` on what `spans` would list, until it returns false. `visit` must not change the
  // heap.
  template <typename Visit>
  void visit_from(Bytes at_least, Visit visit) const {
    for (unsigned bin = bins_.first_from(Bins::bin_of(at_least)); bin != Bins::kNone;
         bin = bins_.first_from(bin + 1)) {
      for (const SpanNode* node = bins_.head(bin); node != nullptr; node = node->bin_next) {
        if (!visit(node->span)) return;
      }
    }
  }

  // As `visit_from`, but from the span at the frontier and the largest ones downwards.
  template <typename Visit>
  void visit_largest(Visit visit) const {
    for (unsigned bin = bins_.last(); bin != Bins::kNone; bin = bins_.last_below(bin)) {
      for (const SpanNode* node = bins_.head(bin); node != nullptr; node = node->bin_next) {
        if (!visit(node->span)) return;
      }
    }
  }

  // Both look-ups give null if there is no such span. The pointer is valid until the heap changes.
  [[nodiscard]] const Span* beginning_at(Address address) const noexcept;
  [[nodiscard]] const Span* ending_at(Address address) const noexcept;

  [[nodiscard]] Bytes bytes() const noexcept { return bytes_; }

  // `bytes_finished_by` and `largest_span` look only at the largest spans, because hits wait for
  // the heap's lock meanwhile.
  [[nodiscard]] Bytes bytes_finished_by(Epoch epoch) const noexcept;
  [[nodiscard]] Bytes largest_span() const noexcept;

  // Throws std::logic_error if the indexes or the counts disagree. Returns the open bytes.
  [[nodiscard]] Bytes verify() const;

 private:
  [[nodiscard]] bool may_serve(const Span& span, Bytes size) const noexcept {
    return fit_ == Fit::split || fits(fit_, span.extent, {size});
  }
  [[nodiscard]] Bytes open_bytes(const Span& span) const noexcept {
    return span.latest == open_.epoch ? span.recent.size : 0;
  }
  SpanNode& replace(SpanNode* low, SpanNode* high, const Span& merged) noexcept;
  SpanNode& add(const Span& span);
  void remove(SpanNode& node) noexcept;  // Leaves the byte counts to the caller.

  Fit fit_;
  bool apart_ = false;
  bool ever_apart_ = false;
  OpenEpoch& open_;
  Bytes bytes_ = 0;
  std::size_t count_ = 0;
  NodeStore nodes_;
  EdgeIndex<Edge::begin> by_begin_;
  EdgeIndex<Edge::end> by_end_;
  Bins bins_;
  CutWatcher* watcher_ = nullptr;
};

// A heap for each zone.
class ZoneHeaps {
 public:
  explicit ZoneHeaps(Fit fit) : heaps_{{{fit, open}, {fit, open}, {fit, open}, {fit, open}}} {}

  SpanHeap& operator[](Zone zone) noexcept { return heaps_[zone]; }
  const SpanHeap& operator[](Zone zone) const noexcept { return heaps_[zone]; }

  [[nodiscard]] Bytes bytes() const noexcept { return small_bytes() + heaps_[kLargeZone].bytes(); }
  [[nodiscard]] Bytes small_bytes() const noexcept {
    return heaps_[kTinyZone].bytes() + heaps_[kSmallZone].bytes() + heaps_[kMediumZone].bytes();
  }

  [[nodiscard]] Bytes largest_span() const noexcept;

  // Verifies each heap, and appends the free extents.
  void verify(std::vector<Extent>& extents) const;

  OpenEpoch open;

 private:
  std::array<SpanHeap, kZones> heaps_;
};

}  // namespace warmpool
