// page/types.js describes the data that is written here.
#include "report/page.hpp"

#include "base/text.hpp"
#include "report/json.hpp"

namespace warmpool::report {

#define WARMPOOL_FIELD(field) json[#field] = value.field;
#define WARMPOOL_FIELDS(...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(WARMPOOL_FIELD, __VA_ARGS__))
#define WARMPOOL_OBJECT(Type, ...) \
  static void to_json(Json& json, const Type& value) { WARMPOOL_FIELDS(__VA_ARGS__) }

// Pieces, columns and frames are many, so they are written as lists, without their fields' names.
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
  json = {column.begin,        column.at,
          column.end,          column.live,
          column.reserved,     column.most_reserved,
          column.last_live,    column.last_reserved,
          column.failures,     column.coloured,
          column.last_coloured};
}

static void to_json(Json& json, const StackFrame& frame) {
  json = {frame.function, frame.place, frame.author == Author::framework};
}

static void to_json(Json& json, Basis basis) { json = word_for(basis); }

static void to_json(Json& json, const Grower& grower) {
  json = {{"name", grower.name},          {"holder", grower.holder},
          {"stack", grower.stack},        {"live", grower.live},
          {"grown", grower.growth.bytes}, {"during", grower.growth.nanoseconds},
          {"rate", grower.rate}};
}

WARMPOOL_OBJECT(Remainder, cells, reserved, live, colour, blocks)
WARMPOOL_OBJECT(AddressMap, bytes, reserved, blocks, remainder)
WARMPOOL_OBJECT(CallStack, frames, own)
WARMPOOL_OBJECT(Held, bytes, blocks)
WARMPOOL_OBJECT(Share, holder, stack, held)
WARMPOOL_OBJECT(Holdings, all, holders, by_holder, by_stack)
WARMPOOL_OBJECT(SizeBand, up_to, allocations, live_blocks, live_bytes)
WARMPOOL_OBJECT(Call, at, column, what, bytes, live, nanoseconds, thread, holder, stack)
WARMPOOL_OBJECT(Failures, first, count, least_bytes, most_bytes, last_at)
WARMPOOL_OBJECT(CallTotal, name, calls, nanoseconds)
WARMPOOL_OBJECT(Part, name, bytes)
WARMPOOL_OBJECT(Advice, topic, answer, reason, line, basis, check)

static void to_json(Json& json, const PoolReport& value) {
  WARMPOOL_FIELDS(name, uuid, bus_id, total_bytes, peak_live, peak_reserved, failures, slow_calls,
                  slowest_nanoseconds, unplaced_blocks, growing, columns, peak_column, map, holders,
                  coloured, frames, stacks, holdings, sizes, slowest, failed, driver_calls, parts,
                  advice)
  json["kind"] = name_of(value.kind);
  json["limit"] = or_null(value.limit);
  json["outside"] = or_null(value.outside);
  json["diagnosis"] = json_of(value.diagnosis);
  json["until_full"] =
      value.seconds_until_full ? diagnosis::duration_text(*value.seconds_until_full) : "";
}

WARMPOOL_OBJECT(Report, file, command, snapshot_reason, origin, error, notes, events, has_times,
                modelled, cut_off, simulated, pools, pools_left_out)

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
