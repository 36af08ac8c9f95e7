#include <algorithm>
#include <optional>
#include <string>

#include "formats/trace/row_checker.hpp"
#include "formats/trace/tables.hpp"

namespace warmpool {
namespace {

using Op = RecordedEvent::Op;

class RmmLog {
 public:
  explicit RmmLog(const TraceRows& rows) : rows_(rows) {}

  void add_row() {
    // RMM buffers its log, so a killed process leaves it in the middle of a row.
    cut_off_ = rows_.lacks_line_end() && (rows_.last_cell().empty() || rows_.last_cell() == "0x");
    if (cut_off_) return;
    RecordedEvent event;
    event.op = op_of(rows_.cell(action_));
    if (thread_) event.thread = threads_(parse_thread(rows_.cell(*thread_)));
    if (time_) event.nanoseconds = elapsed(parse_time(rows_.cell(*time_)));
    event.stream = stream_of(event.thread);
    const std::string_view size = rows_.cell(size_);
    if (event.op != Op::free) event.bytes = parse_size(size, event.op == Op::failure);
    if (event.op == Op::failure) return checker_.builder().add(event);

    const std::string_view pointer = rows_.cell(pointer_);
    event.address = parse_pointer(pointer, "pointer");
    if (event.address == 0 && event.bytes != 0) {
      event.op = Op::failure;
      return checker_.builder().add(event);
    }
    // Allocating zero bytes gives null, and freeing that does nothing.
    if (event.address == 0) return;
    event.op == Op::free ? checker_.free(event, pointer, size) : checker_.allocate(event, pointer);
  }

  Recording finish() {
    Recording recording;
    checker_.builder().finish(recording);
    // Streams and threads are numbered afresh, since rows that gave no event may have named some.
    Numbering<std::uint32_t> streams("streams");
    Numbering<std::uint32_t> threads("threads");
    for (RecordedEvent& event : recording.events) {
      event.stream = streams(event.stream);
      event.thread = threads(event.thread);
    }
    recording.streams = streams.size();
    recording.threads = threads.size();
    recording.has_times = time_.has_value();
    recording.cut_off = cut_off_;
    return recording;
  }

 private:
  static Op op_of(std::string_view action) {
    if (is_word(action, "allocate")) return Op::allocate;
    if (is_word(action, "free") || is_word(action, "deallocate")) return Op::free;
    if (is_word(action, "allocate failure")) return Op::failure;
    throw TraceFault{
        0, "the action " + excerpt(action) + " is not allocate, free or allocate failure"};
  }

  static std::uint64_t parse_thread(std::string_view text) {
    if (const auto number = parse_number(parse_name(text, "thread"))) return *number;
    throw TraceFault{0, "the thread " + excerpt(text) + " is not a whole number"};
  }

  static std::uint64_t parse_pointer(std::string_view text, const char* what) {
    if (const auto number = parse_number(parse_name(text, what))) return *number;
    if (is_word(text, "(nil)")) return 0;
    throw TraceFault{
        0, std::string("the ") + what + " " + excerpt(text) + " is not like 0x7f8a40000000"};
  }

  std::uint32_t stream_of(std::uint32_t thread) {
    // cudaStreamPerThread is another stream in each thread. No handle is this high.
    constexpr std::uint64_t kPerThread = 2;
    const std::uint64_t handle = stream_ ? parse_pointer(rows_.cell(*stream_), "stream") : 0;
    return streams_(handle == kPerThread ? ~std::uint64_t{thread} : handle);
  }

  // The log has no date, and threads read the clock before they take their turn to write.
  std::uint64_t elapsed(std::uint64_t time) {
    constexpr std::uint64_t kMinute = 60'000'000'000;
    constexpr std::uint64_t kDay = kMinute * 60 * 24;
    const std::uint64_t before = latest_.value_or(time);
    std::uint64_t step = time - std::min(time, before);
    if (time < kDay && before < kDay) {
      step = (time + kDay - before) % kDay;
      if (step > kDay - kMinute) return elapsed_;
      // The clocks went back, as at the end of summer time.
      if (step > kDay - 120 * kMinute) step = 0;
    } else if (time < before) {
      return elapsed_;
    }
    latest_ = time;
    return elapsed_ += std::min(step, UINT64_MAX - elapsed_);
  }

  const TraceRows& rows_;
  std::size_t action_ = rows_.column("action").value_or(0);
  std::size_t pointer_ = rows_.column("pointer").value_or(0);
  std::size_t size_ = rows_.column("size").value_or(0);
  std::optional<std::size_t> thread_ = rows_.column("thread");
  std::optional<std::size_t> time_ = rows_.column("time");
  std::optional<std::size_t> stream_ = rows_.column("stream");
  RowChecker checker_{rows_, "pointer"};
  Numbering<std::uint64_t> threads_{"threads"};
  Numbering<std::uint64_t> streams_{"streams"};
  std::optional<std::uint64_t> latest_;
  std::uint64_t elapsed_ = 0;
  bool cut_off_ = false;
};

}  // namespace

bool is_rmm_log(const TraceRows& rows) {
  return rows.has_column("action") && rows.has_column("pointer") && rows.has_column("size");
}

Recording read_rmm_log(TraceRows& rows, const ProgressCallback& progress) {
  return read_rows<RmmLog>(rows, progress);
}

}  // namespace warmpool
