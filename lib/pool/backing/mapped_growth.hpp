#pragma once

#include "pool/backing/backing_store.hpp"
#include "pool/backing/page_store.hpp"
#include "pool/heaps/window_search.hpp"

namespace warmpool {

// One growth of the mapped backing: it claims a window of addresses, and fills the vacant ones with
// new pages or with idle ones that it moves there. What it holds is in no heap, so the driver is
// called with only the growth mutex held.
class MappedGrowth {
 public:
  MappedGrowth(ArenaParts& parts, SharedHeap& shared, PageStore& store, const Request& request,
               const std::shared_ptr<StreamHeap>& stream, const Leeway& leeway)
      : parts_(parts),
        shared_(shared),
        store_(store),
        request_(request),
        stream_(stream),
        leeway_(leeway) {}

  // Gives none, and puts back what it took, if too few pages can be had.
  Extent run();

 private:
  bool claim_window();
  void claim_ahead();
  bool claim_aligned(Side side, Bytes size);
  bool search_window(Side side, Bytes size);
  [[nodiscard]] Address place_apart(Address frontier) const;
  bool find_pages();
  bool has_idle_pages(Bytes wanted);
  void move_pages_until(Bytes still_lacking);
  void release_oversized_pages(Bytes wanted);
  void create_pages();
  bool place(Pages::Handle handle, Bytes size);
  [[nodiscard]] Bytes largest_hole() const;
  [[nodiscard]] Bytes new_bytes_allowed(Bytes ceiling, Bytes leave_free) const;

  Extent finish();
  Epoch retire_old_addresses();
  Extent serve_large(const std::vector<Span>& spans);
  Extent serve_small(const Span& pages);
  void undo();
  void put_back(SharedSpans& shared, const Span& span);

  ArenaParts& parts_;
  SharedHeap& shared_;
  PageStore& store_;
  const Request request_;
  const std::shared_ptr<StreamHeap>& stream_;
  const Leeway leeway_;

  Bytes device_room_ = 0;
  Claim claim_;
  std::vector<Extent> holes_;  // What is left to fill of the claim's vacant addresses.
  Bytes lacking_ = 0;          // Their sum.
  std::vector<Pages::Page> placed_;
  std::vector<Pages::Handle> created_;
  std::vector<IdlePage> donors_;  // The idle pages that move.
};

}  // namespace warmpool
