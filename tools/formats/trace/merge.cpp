#include "formats/trace/merge.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <queue>
#include <tuple>

#include "base/text.hpp"
#include "formats/trace/builder.hpp"
#include "formats/trace/thread.hpp"

namespace warmpool {
namespace {

using Op = RecordedEvent::Op;
using recorder::kFreeTook;
using recorder::RawEvent;

struct Thread : ThreadReader {
  using ThreadReader::ThreadReader;

  std::optional<std::uint32_t> number;   // Its number in the recording, set at its first event.
  std::optional<std::size_t> last_free;  // An index into the events.
};

class Merger {
 public:
  explicit Merger(TraceBlocks& blocks)
      : blocks_(blocks),
        recording_(std::move(blocks.recording)),
        threads_(blocks.threads.begin(), blocks.threads.end()) {
    builder_.expect(blocks.events);
  }

  Recording run(const ProgressCallback& progress) && {
    std::uint32_t current = 0;
    try {
      for (; current < threads_.size(); ++current) {
        if (threads_[current].advance())
          waiting_.push({threads_[current].slot().ticks, 0, current});
      }
      for (std::size_t turns = 1; !waiting_.empty(); ++turns) {
        const Turn turn = waiting_.top();
        waiting_.pop();
        current = turn.thread;
        if (!take_turn(turn)) break;
        if (turns % 4096 == 0 && progress) {
          progress(static_cast<double>(builder_.size()) / static_cast<double>(blocks_.events));
        }
      }
    } catch (const TraceFault& fault) {
      throw in_block(threads_[current].block_number(), fault);
    }
    builder_.finish(recording_);
    recording_.streams = streams_.size();
    recording_.threads = thread_count_;
    recording_.has_times = recording_.has_layout = true;
    return std::move(recording_);
  }

 private:
  struct Turn {
    std::uint64_t ticks;
    std::uint32_t yields;  // How often it has let the others of the same tick go first.
    std::uint32_t thread;

    bool operator>(const Turn& other) const {
      return std::tie(ticks, yields, thread) > std::tie(other.ticks, other.yields, other.thread);
    }
  };

  // Adds a thread's events while they are the earliest. Returns false where the trace ends.
  bool take_turn(Turn turn) {
    constexpr std::uint32_t kMostYields = 16;
    constexpr int kLongestTurn = 64;
    Thread& thread = threads_[turn.thread];
    for (int count = 0; count < kLongestTurn && (waiting_.empty() || waiting_.top() > turn);
         ++count) {
      // Past the last mark, only what every thread has written is known to be whole.
      const bool marked = turn.ticks < blocks_.mark;
      if (!marked && (!recording_.cut_off || turn.ticks > first_end_)) return false;
      const bool tied = !waiting_.empty() && waiting_.top().ticks == turn.ticks;
      if ((tied || !marked) && !fits(thread.slot())) {
        if (tied && turn.yields++ < kMostYields) break;
        if (!marked) return false;
      }
      add(thread);
      if (!thread.advance()) {
        first_end_ = std::min(first_end_, turn.ticks);
        return true;
      }
      turn = {std::max(turn.ticks, thread.slot().ticks), 0, turn.thread};
    }
    waiting_.push(turn);
    return true;
  }

  [[nodiscard]] bool fits(const RawEvent& slot) const {
    const auto op = static_cast<Op>(slot.op);
    if (op != Op::allocate && op != Op::free) return true;
    return (builder_.live(slot.pool, slot.address) != nullptr) == (op == Op::free);
  }

  void add(Thread& thread) {
    const RawEvent& slot = thread.slot();
    if (slot.op == kFreeTook) {
      if (thread.last_free) builder_.at(*thread.last_free).took_nanoseconds = slot.took_nanoseconds;
      return;
    }
    const RecordedEvent event = event_of(thread);
    const RecordedEvent* live = builder_.live(event.pool, event.address);
    if (event.op == Op::free) {
      if (live == nullptr) {
        throw TraceFault{
            0, formatted(
                   "free of the unknown address {:#x}: it was never allocated, or is already freed",
                   event.address)};
      }
      thread.last_free = builder_.size();
      return builder_.free(event);
    }
    if (event.op != Op::allocate) return builder_.add(event);
    // A device's reset ends blocks without a free.
    if (live != nullptr) {
      RecordedEvent implied = event;
      implied.stream = live->stream;
      implied.took_nanoseconds = 0;
      builder_.free(implied);
    }
    builder_.allocate(event);
  }

  RecordedEvent event_of(Thread& thread) {
    const RawEvent& slot = thread.slot();
    const auto op = static_cast<Op>(slot.op);
    if (slot.pool >= recording_.pools.size()) {
      throw TraceFault{0, formatted("an event names the unknown pool {}", slot.pool)};
    }
    if (op != Op::failure && op != Op::free &&
        (slot.bytes > kMaxTraceBlockBytes || slot.address > UINT64_MAX - slot.bytes)) {
      throw TraceFault{0, formatted("the size {} is out of range", slot.bytes)};
    }
    if (!thread.number) {
      thread.number = thread_count_++;
      const auto place = static_cast<std::size_t>(&thread - threads_.data());
      recording_.thread_names.push_back(
          place < blocks_.thread_names.size() ? std::move(blocks_.thread_names[place]) : "");
    }
    if (builder_.size() == 0) first_tick_ = slot.ticks;
    const double nanoseconds = static_cast<double>(slot.ticks - std::min(slot.ticks, first_tick_)) *
                               blocks_.nanoseconds_per_tick;
    nanoseconds_ = std::max(nanoseconds_, static_cast<std::uint64_t>(std::min(nanoseconds, 1e18)));
    return {.nanoseconds = nanoseconds_,
            .address = slot.address,
            .bytes = slot.bytes,
            .stream = stream_of(slot.stream),
            .thread = *thread.number,
            .label = op == Op::free ? 0 : label_of(slot.label),
            .took_nanoseconds = slot.took_nanoseconds,
            .pool = slot.pool,
            .op = op};
  }

  std::uint32_t stream_of(std::uint64_t id) {
    if (id == UINT64_MAX) return RecordedEvent::kNoStream;
    const std::uint32_t stream = streams_(id);
    if (stream == recording_.stream_names.size())
      recording_.stream_names.push_back(std::to_string(id));
    return stream;
  }

  // A label whose text was cut off counts as none.
  std::uint32_t label_of(std::uint32_t number) {
    if (number == 0) return 0;
    if (const auto known = labels_.find(number); known != labels_.end()) return known->second;
    const auto described = blocks_.labels.find(number);
    if (described == blocks_.labels.end()) return 0;
    recording_.labels.push_back(std::move(described->second));
    return labels_[number] = static_cast<std::uint32_t>(recording_.labels.size() - 1);
  }

  TraceBlocks& blocks_;
  Recording recording_;
  std::vector<Thread> threads_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> waiting_;
  TraceBuilder builder_;
  Numbering<std::uint64_t> streams_{"streams"};
  std::unordered_map<std::uint32_t, std::uint32_t> labels_;
  std::uint32_t thread_count_ = 0;
  std::uint64_t first_end_ = UINT64_MAX;
  std::uint64_t first_tick_ = 0;
  std::uint64_t nanoseconds_ = 0;
};

}  // namespace

Recording merge_threads(TraceBlocks blocks, const ProgressCallback& progress) {
  Recording recording = Merger(blocks).run(progress);
  if (recording.events.empty()) {
    throw TraceFault{0, recording.cut_off ? "the trace is cut off before its first event"
                                          : "the trace has no events: the pool was never used"};
  }
  return recording;
}

}  // namespace warmpool
