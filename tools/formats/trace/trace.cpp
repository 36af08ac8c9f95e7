#include "formats/trace/trace.hpp"

#include <string>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "formats/trace/blocks.hpp"
#include "formats/trace/fault.hpp"
#include "formats/trace/input.hpp"
#include "formats/trace/merge.hpp"
#include "formats/trace/tables.hpp"
#include "record/trace/format.hpp"

namespace warmpool {
namespace {

// A cut may have left only the start of the magic text.
bool is_recorded(TraceInput& input) {
  const std::string_view start = input.peek(recorder::kMagic.size());
  return start.starts_with(recorder::kMagic) ||
         (!start.empty() && recorder::kMagic.starts_with(start));
}

void refuse_other_formats(TraceInput& input) {
  constexpr std::size_t kHead = 128;
  const std::string_view start = input.peek(kHead).substr(0, kHead);
  if (!start.starts_with('{')) return;
  if (start.find("\"warmpool-snapshot\"") != std::string_view::npos) {
    throw TraceFault{0,
                     "it is a snapshot, not a trace; `warmpool stats` and `warmpool report` read "
                     "it from a plain file"};
  }
  if (start.find("\"warmpool-profile\"") != std::string_view::npos) {
    throw TraceFault{0, "it is a warm-up profile, not a trace; give it to WARMPOOL_WARM_UP"};
  }
}

Recording read_any(const std::filesystem::path& path, const ProgressCallback& progress) {
  std::unique_ptr<TraceInput> input = open_trace(path);
  if (is_recorded(*input)) return merge_threads(read_blocks(*input), progress);
  input = as_utf8(std::move(input));
  refuse_other_formats(*input);
  TraceRows rows(
      *input, [](const TraceRows& row) { return is_csv_trace(row) || is_rmm_log(row); },
      "the columns op, id and bytes, or RMM's Action, Pointer and Size");
  return is_csv_trace(rows) ? read_csv_trace(rows, progress) : read_rmm_log(rows, progress);
}

}  // namespace

Recording read_recording(const std::filesystem::path& path, const ProgressCallback& progress) {
  try {
    return read_any(path, progress);
  } catch (const TraceFault& fault) {
    const std::string line = fault.line == 0 ? "" : formatted(":{}", fault.line);
    throw TraceError(formatted("{}{}: {}", printable(path.native()), line, fault.cause));
  }
}

}  // namespace warmpool
