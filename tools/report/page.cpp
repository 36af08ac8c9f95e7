// page/types.js describes the data that is written here.
#include "report/page.hpp"

#include <nlohmann/json.hpp>

#include <array>

#include "base/text.hpp"

namespace warmpool {

// nlohmann looks for this in the enum's own namespace.
static void to_json(nlohmann::json& json, MemoryKind kind) { json = name_of(kind); }

}  // namespace warmpool

namespace warmpool::report {

using Json = nlohmann::json;

#define WARMPOOL_FIELD(field) json[#field] = value.field;
#define WARMPOOL_OBJECT(Type, ...)                                         \
  static void to_json(Json& json, const Type& value) {                     \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(WARMPOOL_FIELD, __VA_ARGS__)) \
  }

// Pieces and columns are many, so they are written as lists, without their fields' names.
static void to_json(Json& json, const Piece& piece) {
  // The address is written as text, since it may be too large for a JavaScript number.
  json = {piece.offset,
          piece.bytes,
          piece.first,
          piece.until,
          piece.holder,
          piece.stack,
          to_text(Address{piece.address})};
}

static void to_json(Json& json, const Column& column) {
  json = {column.begin,         column.at,        column.end,
          column.live,          column.reserved,  column.least_live,
          column.most_reserved, column.last_live, column.last_reserved};
}

static void to_json(Json& json, Basis basis) {
  constexpr std::array kNames = {"none", "replayed", "estimated", "recorded", "snapshot"};
  json = kNames.at(static_cast<std::size_t>(basis));
}

WARMPOOL_OBJECT(Remainder, cells, reserved, live, colour, blocks)
WARMPOOL_OBJECT(AddressMap, bytes, reserved, blocks, remainder)
WARMPOOL_OBJECT(StackShare, stack, bytes)
WARMPOOL_OBJECT(HolderShare, holder, bytes, blocks, stacks)
WARMPOOL_OBJECT(Holdings, bytes, blocks, holders, largest)
WARMPOOL_OBJECT(SizeBand, up_to, allocations, live_blocks, live_bytes)
WARMPOOL_OBJECT(Call, at, column, what, bytes, live, nanoseconds, thread, holder, stack)
WARMPOOL_OBJECT(CallTotal, name, calls, nanoseconds)
WARMPOOL_OBJECT(Part, name, bytes)
WARMPOOL_OBJECT(Advice, topic, answer, reason, line, basis, check)
WARMPOOL_OBJECT(PoolReport, name, kind, backing, total_bytes, peak_live, peak_reserved, allocations,
                failures, slow_calls, slowest_nanoseconds, unplaced_blocks, columns, peak_column,
                map, holders, stacks, at_peak, at_failure, at_end, sizes, slowest, failed,
                driver_calls, parts, advice)
WARMPOOL_OBJECT(Report, file, command, snapshot_reason, origin, error, events, has_times, modelled,
                cut_off, simulated, pools, pools_left_out)

std::string to_page(const Report& report) {
  std::string page(kPageBeforeData);
  // Only a "<" can end a script element or change how it is read, and JSON has one only in strings.
  for (const char c : Json(report).dump()) {
    if (c == '<') {
      page += "\\u003c";
    } else {
      page += c;
    }
  }
  return page.append(kPageAfterData);
}

}  // namespace warmpool::report
