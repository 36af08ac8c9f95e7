#include <boost/icl/interval_map.hpp>

#include <algorithm>

#include "memory/intervals.hpp"
#include "report/address_map.hpp"
#include "report/timeline.hpp"

namespace warmpool::report {
namespace {

// Turns reservations and releases into stays. A release may cover parts of several reservations.
class Reservations {
 public:
  explicit Reservations(std::vector<Stay>& stays) : stays_(stays) {}

  void reserve(const Interval& range, std::uint16_t moment) {
    release(range, moment);
    reserved_since_.insert({range, moment});
  }

  void release(const Interval& range, std::uint16_t moment) {
    const auto [first, last] = reserved_since_.equal_range(range);
    if (first == last) return;
    for (auto each = first; each != last; ++each) {
      if (each->second == moment) continue;
      const Extent gone = extent_of(each->first).overlap(extent_of(range));
      stays_.push_back({number(gone.begin), {gone.size}, each->second, moment});
    }
    reserved_since_.erase(range);
  }

 private:
  std::vector<Stay>& stays_;
  // The map joins neighbours of one moment, so a pool that grows page by page gives few stays. As
  // an "enricher" it keeps the ranges of moment 0 too.
  boost::icl::interval_map<std::uint64_t, std::uint16_t, boost::icl::partial_enricher, std::less,
                           boost::icl::inplace_plus, boost::icl::inter_section, Interval>
      reserved_since_;
};

}  // namespace

Layout layout_of(const PoolRun& run, const FreePositions& freed,
                 const std::vector<Column>& columns) {
  Layout layout;
  layout.moments = static_cast<std::uint32_t>(columns.size());
  layout.peak = peak_of(columns);
  Reservations reservations(layout.reserved);
  // Reserved room costs no memory until it is written to, but a vector that grows briefly holds its
  // contents twice.
  layout.blocks.reserve(std::min<std::size_t>(run.size(), freed.size()));

  // This is the first column whose moment is not past. The last event is a moment, so there is one.
  std::uint16_t next = 0;
  for (std::uint32_t position = 0; position < run.size(); ++position) {
    if (columns[next].position < position) ++next;
    const RecordedEvent& event = run[position];
    if (event.address == 0 || event.bytes == 0) continue;
    const Interval range(event.address, event.address + event.bytes);
    if (event.op == Op::reserve) reservations.reserve(range, next);
    if (event.op == Op::release) reservations.release(range, next);
    if (event.op == Op::allocate && freed[event.block] > columns[next].position) {
      const auto until = static_cast<std::uint16_t>(moments_before(columns, freed[event.block]));
      layout.blocks.push_back(
          {event.address, {event.bytes, event.label, event.stream}, next, until});
    }
  }
  reservations.release({0, UINT64_MAX}, static_cast<std::uint16_t>(layout.moments));
  return layout;
}

}  // namespace warmpool::report
