#include "report/timeline.hpp"

#include <algorithm>

namespace warmpool::report {

std::vector<Column> timeline(const PoolRun& run, std::uint32_t slices,
                             const std::vector<std::uint32_t>& alone) {
  const std::uint32_t most_events = (run.size() - 1) / slices + 1;
  const std::uint64_t longest = (run.when(run.size() - 1) - run.when(0)) / slices + 1;

  std::vector<Column> columns;
  Bytes live = 0;
  Bytes reserved = 0;
  std::uint32_t room = 0;
  auto next_alone = alone.begin();
  for (std::uint32_t position = 0; position < run.size(); ++position) {
    const RecordedEvent& event = run[position];
    if (event.op == Op::allocate) live += event.bytes;
    if (event.op == Op::free) live -= event.bytes;
    if (event.op == Op::reserve) reserved += event.bytes;
    if (event.op == Op::release) reserved = left_of(reserved, event.bytes);

    const std::uint64_t when = run.when(position);
    const bool is_alone = next_alone != alone.end() && *next_alone == position;
    if (is_alone) ++next_alone;
    if (room == 0 || is_alone || position + 1 == run.size() ||
        when - columns.back().begin >= longest) {
      columns.push_back({position, when, when, when, live, reserved, live});
      room = is_alone ? 1 : most_events;
    }
    --room;

    Column& column = columns.back();
    if (live > column.live) {
      column.position = position;
      column.at = when;
      column.live = live;
      column.reserved = reserved;
    }
    column.end = when;
    column.last_position = position;
    column.failures += event.op == Op::failure ? 1 : 0;
    column.least_live = std::min(column.least_live, live);
    column.most_reserved = std::max(column.most_reserved, reserved);
    column.last_live = live;
    column.last_reserved = reserved;
  }
  return columns;
}

std::uint32_t peak_of(const std::vector<Column>& columns) {
  return static_cast<std::uint32_t>(std::ranges::max_element(columns, {}, &Column::live) -
                                    columns.begin());
}

std::uint32_t moments_before(const std::vector<Column>& columns, std::uint32_t position) {
  return static_cast<std::uint32_t>(
      std::ranges::lower_bound(columns, position, {}, &Column::position) - columns.begin());
}

}  // namespace warmpool::report
