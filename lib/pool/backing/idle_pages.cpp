#include "pool/backing/idle_pages.hpp"

namespace warmpool {

Bytes idle_page_bytes(const SpanHeap& heap, const Pages& pages, Bytes smallest_page, Bytes enough) {
  Bytes total = 0;
  heap.visit_from(smallest_page, [&](const Span& span) {
    return pages.visit_inside(span.extent, [&](const Pages::Page& page) {
      total += page.extent.size;
      return total < enough;
    });
  });
  return total;
}

void cut_idle_pages(SpanHeap& heap, const Pages& pages, Bytes smallest_page,
                    const std::function<Choice(const Pages::Page&)>& choose,
                    std::vector<IdlePage>& taken) {
  std::vector<std::pair<Address, Pages::Page>> chosen;
  heap.visit_from(smallest_page, [&](const Span& span) {
    return pages.visit_inside(span.extent, [&](const Pages::Page& page) {
      const Choice choice = choose(page);
      if (choice == Choice::take) chosen.emplace_back(span.extent.begin, page);
      return choice != Choice::stop;
    });
  });
  // A span's pages come from the top, so what is left of it still begins where the span did.
  for (const auto& [span, page] : chosen)
    taken.push_back({page.handle, heap.cut(span, page.extent)});
}

std::vector<Span> joined_spans(const std::vector<IdlePage>& pages) {
  std::vector<Span> spans;
  for (const IdlePage& page : pages) {
    if (!spans.empty() && page.span.extent.end() == spans.back().extent.begin) {
      spans.back() = Span::merged(page.span, spans.back());
    } else {
      spans.push_back(page.span);
    }
  }
  return spans;
}

}  // namespace warmpool
