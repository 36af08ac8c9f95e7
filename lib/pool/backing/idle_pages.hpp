// Whole free pages of the large zone, which can move or go back to the driver.
#pragma once

#include <functional>
#include <vector>

#include "heap/span_heap.hpp"
#include "memory/pages.hpp"

namespace warmpool {

// A page that has been cut out of its heap.
struct IdlePage {
  Pages::Handle handle = 0;
  Span span;
};

// Counts no further than `enough`.
Bytes idle_page_bytes(const SpanHeap& heap, const Pages& pages, Bytes smallest_page, Bytes enough);

enum class Choice { take, leave, stop };

// Offers `choose` the heap's idle pages, and appends those that it takes. The smallest spans come
// first, since they are the least use where they are.
void cut_idle_pages(SpanHeap& heap, const Pages& pages, Bytes smallest_page,
                    const std::function<Choice(const Pages::Page&)>& choose,
                    std::vector<IdlePage>& taken);

// The addresses of the pages, with neighbours that follow each other in the list joined.
std::vector<Span> joined_spans(const std::vector<IdlePage>& pages);

}  // namespace warmpool
