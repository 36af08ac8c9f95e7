#include "report/perfetto.hpp"

#include <set>
#include <string>

#include "base/text.hpp"
#include "report/holders.hpp"
#include "report/largest.hpp"
#include "report/timeline.hpp"

namespace warmpool::report {
namespace {

// These limits hold for all pools together. Perfetto's page has about 2 GB of memory, and gives
// each live block a row.
constexpr std::size_t kMostSlices = 20'000;
constexpr std::size_t kMostCalls = 50'000;
constexpr std::size_t kMostBlocksShown = 50'000;

constexpr std::size_t kFlushBytes = 256 * kKiB;

// `text` is printable.
std::string json_string(std::string_view text) {
  std::string string = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') string += '\\';
    string += c;
  }
  return string + '"';
}

std::string microseconds(std::uint64_t nanoseconds) {
  return formatted("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

class Events {
 public:
  explicit Events(const Write& write) : write_(write) {}

  void add(const std::string& fields) {
    text_ += (std::exchange(first_, false) ? "{" : ",\n{") + fields + "}";
    if (text_.size() >= kFlushBytes) write_(std::exchange(text_, {}));
  }
  void finish() { write_(text_ + "\n]}\n"); }

 private:
  const Write& write_;
  std::string text_ = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";
  bool first_ = true;
};

// Writes one pool's events. Perfetto shows each pool as a process.
class PoolExport {
 public:
  PoolExport(const PoolRun& run, const Holders& holders, Events& events, std::size_t pools)
      : run_(run), holders_(holders), events_(events), pools_(pools) {}

  void counters() {
    const RecordedPool& pool = run_.pool();
    add("M", "process_name", 0,
        R"("args":{"name":)" + json_string(pool_name(pool.kind, pool.device, pool.device_name)) +
            "}");
    const char* reserved = run_.recording().has_layout ? "reserved" : "reserved (modelled)";
    Bytes last_reserved = 0;
    for (const Column& column : timeline(run_, static_cast<std::uint32_t>(kMostSlices / pools_))) {
      count("live", column.at, column.live);
      if (column.last_live != column.live) count("live", column.end, column.last_live);
      if (column.most_reserved != last_reserved)
        count(reserved, column.begin, column.most_reserved);
      if (column.last_reserved != column.most_reserved) {
        count(reserved, column.end, column.last_reserved);
      }
      last_reserved = column.last_reserved;
    }
  }

  void calls() {
    Largest<std::uint64_t, std::uint32_t> slowest(kMostCalls / pools_);
    for (std::uint32_t position = 0; position < run_.size(); ++position) {
      const RecordedEvent& event = run_[position];
      // Failures come first, and of those the latest.
      if (event.op == Op::failure) slowest.offer((std::uint64_t{1} << 32) + position, position);
      if (event.op != Op::failure && event.took_nanoseconds != 0) {
        slowest.offer(event.took_nanoseconds, position);
      }
    }
    std::set<std::uint32_t> threads;
    for (const std::uint32_t position : slowest.take()) {
      const RecordedEvent& event = run_[position];
      const std::string thread = formatted(R"("tid":{},)", tid_of(event.thread));
      if (threads.insert(event.thread).second) {
        add("M", "thread_name", 0,
            thread + R"("args":{"name":)" +
                json_string(thread_name(run_.recording(), event.thread)) + "}");
      }
      // A free is recorded as it begins, and an allocation as it ends.
      const std::uint64_t took = event.took_nanoseconds;
      const std::uint64_t recorded = nanoseconds(run_.when(position));
      add("X", name_of(event.op), event.op == Op::free ? recorded : left_of(recorded, took),
          thread + R"("cat":"call","dur":)" + microseconds(took) + "," + arguments(event, true));
    }
  }

  void blocks(const FreePositions& freed) {
    Largest<Bytes, std::uint32_t> largest(kMostBlocksShown / pools_);
    for (std::uint32_t position = 0; position < run_.size(); ++position) {
      if (run_[position].op == Op::allocate) largest.offer(run_[position].bytes, position);
    }
    for (const std::uint32_t position : largest.take()) {
      const RecordedEvent& event = run_[position];
      const std::string name = holder_of(event);
      const std::string id =
          R"("cat":"block","id2":{"local":")" + to_text(Address{event.block + 1ULL}) + "\"}";
      const std::uint32_t end = std::min(freed[event.block], run_.size() - 1);
      add("b", name, nanoseconds(run_.when(position)), id + "," + arguments(event, false));
      add("e", name, nanoseconds(run_.when(end)), id);
    }
  }

 private:
  // An event without a time is given a microsecond.
  [[nodiscard]] std::uint64_t nanoseconds(std::uint64_t when) const {
    return run_.recording().has_times ? when : when * 1000;
  }

  // Perfetto takes one thread id in two processes for a thread that ended, and 0 for the kernel's.
  [[nodiscard]] std::uint64_t pid() const { return run_.number() + 1U; }
  [[nodiscard]] std::uint64_t tid_of(std::uint32_t thread) const {
    const std::uint64_t pools = run_.recording().pools.size();
    return (thread + std::uint64_t{1}) * pools + pid();
  }

  [[nodiscard]] std::string holder_of(const RecordedEvent& event) const {
    return holders_.name_of(holders_.key_of({event.bytes, event.label, event.stream}));
  }

  [[nodiscard]] std::string arguments(const RecordedEvent& event, bool with_holder) const {
    std::string text = formatted(R"("args":{{"bytes":{})", event.bytes);
    if (event.stream != RecordedEvent::kNoStream) {
      text += formatted(R"(,"stream":{})", event.stream);
    }
    if (event.address != 0 && run_.recording().has_layout) {
      text += R"(,"address":)" + json_string(to_text(Address{event.address}));
    }
    if (with_holder) text += R"(,"holder":)" + json_string(holder_of(event));
    return text + "}";
  }

  void count(const char* name, std::uint64_t when, Bytes bytes) {
    add("C", name, nanoseconds(when), formatted(R"("args":{{"bytes":{}}})", bytes));
  }

  void add(const char* phase, std::string_view name, std::uint64_t at, const std::string& rest) {
    events_.add(formatted(R"("ph":"{}","name":{},"pid":{},"ts":{},{})", phase, json_string(name),
                          pid(), microseconds(at), rest));
  }

  const PoolRun& run_;
  const Holders& holders_;
  Events& events_;
  std::size_t pools_;
};

}  // namespace

void write_perfetto(const Analysis& analysis, const Write& write) {
  Events events(write);
  for (const PoolRun& run : analysis.runs()) {
    PoolExport pool(run, analysis.holders(), events, analysis.runs().size());
    pool.counters();
    pool.calls();
    pool.blocks(analysis.freed());
  }
  events.finish();
}

}  // namespace warmpool::report
