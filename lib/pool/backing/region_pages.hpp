#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "pool/backing/page_store.hpp"
#include "pool/heaps/shared_heap.hpp"

namespace warmpool {

// Takes all pages away from a region's addresses, and puts new ones there. The heaps are not told,
// so blocks are freed in a pause as at any other time. Call it with no lock held, while nothing is
// allocated in the region.
class RegionPages {
 public:
  RegionPages(ArenaParts& parts, SharedHeap& shared, PageStore& store, std::mutex& growth_mutex)
      : parts_(parts), shared_(shared), store_(store), mutex_(growth_mutex) {}

  // No fence covers the copies of a pause or a resume. So while the pages are kept, a trim takes
  // none of them, even from a block that has just been freed.
  void keep(bool kept);
  // The caller holds the growth mutex.
  [[nodiscard]] bool are_kept() const noexcept { return kept_; }

  // No work may be using the pages.
  void give_up();
  [[nodiscard]] bool are_given_up() const noexcept { return given_up_.load(); }

  // The addresses that wait for pages.
  [[nodiscard]] std::vector<Extent> unbacked();

  // Lets go of the addresses of whole pages that are free in the shared heap. Returns how much
  // memory the other addresses need.
  Bytes shed_free_addresses();

  // False, with nothing taken, if the pages do not fit. Nothing is taken if it throws either.
  [[nodiscard]] bool restore();

 private:
  bool create_pages(std::vector<Pages::Page>& pages);

  ArenaParts& parts_;
  SharedHeap& shared_;
  PageStore& store_;

  std::mutex& mutex_;  // Guards the members below.
  bool kept_ = false;
  std::atomic<bool> given_up_ = false;  // The statistics read it without the mutex.
  std::vector<Extent> unbacked_;
};

}  // namespace warmpool
