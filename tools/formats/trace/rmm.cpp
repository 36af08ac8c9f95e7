#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "formats/trace/cells.hpp"
#include "formats/trace/columns.hpp"
#include "formats/trace/row_checker.hpp"
#include "formats/trace/tables.hpp"

namespace warmpool {
namespace {

using Op = RecordedEvent::Op;

class RmmLog {
 public:
  explicit RmmLog(TraceRows& rows) : rows_(rows) {}

  Recording read(const ProgressCallback& progress) {
    Recording recording = checker_.read([this] { add_row(); }, progress);
    // Threads are numbered afresh, since rows that gave no event may have named some.
    Numbering<std::uint32_t> threads("threads");
    for (RecordedEvent& event : recording.events) event.thread = threads(event.thread);
    recording.threads = threads.size();
    recording.has_times = time_.has_value();
    return recording;
  }

 private:
  void add_row() {
    RecordedEvent event;
    event.op = parse_op(rows_.cell(action_), "action");
    if (thread_) event.thread = threads_(parse_thread(rows_.cell(*thread_)));
    if (time_) event.nanoseconds = elapsed(parse_time(rows_.cell(*time_)));
    event.stream = stream_of(event.thread);
    if (event.op != Op::free) event.bytes = parse_size(rows_.cell(size_), event.op == Op::failure);
    if (event.op == Op::failure) return checker_.fail(event);

    event.address = parse_pointer(rows_.cell(pointer_), "pointer");
    if (event.address == 0 && event.bytes != 0) return checker_.fail(event);
    // Allocating zero bytes gives null, and freeing that does nothing.
    if (event.address == 0) return;
    event.op == Op::free ? checker_.free(event, true) : checker_.allocate(event);
  }

  static std::uint64_t parse_thread(std::string_view text) {
    if (const auto number = parse_number(parse_name(text, "thread"))) return *number;
    throw TraceFault{0, "the thread " + excerpt(text) + " is not a whole number"};
  }

  static std::uint64_t parse_pointer(std::string_view text, const char* what) {
    if (const auto number = parse_number(parse_name(text, what))) return *number;
    if (is_null(text)) return 0;
    throw TraceFault{
        0, std::string("the ") + what + " " + excerpt(text) + " is not like 0x7f8a40000000"};
  }

  std::uint32_t stream_of(std::uint32_t thread) {
    // cudaStreamPerThread is another stream in each thread.
    constexpr std::uint64_t kPerThread = 2;
    const std::uint64_t handle = stream_ ? parse_pointer(rows_.cell(*stream_), "stream") : 0;
    if (handle == kPerThread) return checker_.stream_named(formatted("per-thread {}", thread));
    const std::uint32_t number = handles_(handle);
    if (number == stream_of_handle_.size()) {
      stream_of_handle_.push_back(checker_.stream_named(formatted("{:#x}", handle)));
    }
    return stream_of_handle_[number];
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

  TraceRows& rows_;
  std::size_t action_ = rows_.column(columns::names("action")).value_or(0);
  std::size_t pointer_ = rows_.column(columns::names("pointer")).value_or(0);
  std::size_t size_ = rows_.column(columns::names("size")).value_or(0);
  std::optional<std::size_t> thread_ = rows_.column(columns::names("thread"));
  std::optional<std::size_t> time_ = rows_.column(columns::names("time"));
  std::optional<std::size_t> stream_ = rows_.column(columns::kStream);
  RowChecker checker_{rows_, {action_, pointer_, size_}, "pointer"};
  Numbering<std::uint64_t> threads_{"threads"};
  Numbering<std::uint64_t> handles_{"streams"};
  std::vector<std::uint32_t> stream_of_handle_;
  std::optional<std::uint64_t> latest_;
  std::uint64_t elapsed_ = 0;
};

}  // namespace

bool is_rmm_log(const TraceRows& rows) {
  return rows.has_column(columns::names("action")) && rows.has_column(columns::names("pointer")) &&
         rows.has_column(columns::names("size"));
}

Recording read_rmm_log(TraceRows& rows, const ProgressCallback& progress) {
  return RmmLog(rows).read(progress);
}

}  // namespace warmpool
