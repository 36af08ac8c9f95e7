#include "replay/selection.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "term/exit_status.hpp"

namespace warmpool::command {
namespace {

using Op = RecordedEvent::Op;

class Renumbering {
 public:
  Renumbering(std::size_t before, std::size_t most) : numbers_(before), most_(most) {}

  std::uint32_t operator()(std::uint32_t number) {
    if (numbers_[number] == 0) numbers_[number] = ++seen_;
    return static_cast<std::uint32_t>((numbers_[number] - 1) % most_);
  }

  std::size_t count(const std::string& plural, std::vector<std::string>& notes) const {
    if (seen_ > most_) {
      notes.push_back(formatted("the trace's {} {} share {}", seen_, plural, most_));
    }
    return std::min(seen_, most_);
  }

 private:
  std::vector<std::size_t> numbers_;  // They count from 1; 0 means not seen yet.
  std::size_t most_;
  std::size_t seen_ = 0;
};

std::string listed(const std::set<int>& devices) {
  std::string text;
  for (const int device : devices) text += formatted("{}{}", text.empty() ? "" : ", ", device);
  return text;
}

bool is_call(const RecordedEvent& event) {
  return event.op != Op::reserve && event.op != Op::release;
}

}  // namespace

int choose_device(const Recording& trace, std::optional<int> wanted,
                  std::vector<std::string>& notes) {
  const auto first = std::ranges::find_if(trace.events, is_call);
  if (first == trace.events.end())
    throw Failure(ExitStatus::bad_input, "the trace has no allocations");

  std::set<int> devices;
  std::uint16_t usual_pool = first->pool;
  for (const RecordedEvent& event : trace.events) {
    if (event.op == Op::failure) usual_pool = event.pool;
    if (is_call(event)) devices.insert(trace.pools[event.pool].device);
  }
  const int chosen = wanted.value_or(trace.pools[usual_pool].device);
  if (!devices.contains(chosen)) {
    throw Failure(
        ExitStatus::bad_input,
        formatted("the trace has no calls for device {}, only for {}", chosen, listed(devices)));
  }
  if (devices.size() > 1 && !wanted) {
    notes.push_back(
        formatted("replaying device {} of the trace's {}; --trace-device chooses another", chosen,
                  listed(devices)));
  }
  return chosen;
}

void select_for_replay(Recording& trace, int device, std::vector<std::string>& notes) {
  std::erase_if(trace.events, [&](const RecordedEvent& event) {
    return !is_call(event) || trace.pools[event.pool].device != device;
  });
  Renumbering threads(trace.threads, kMostReplayThreads);
  Renumbering streams(trace.streams, kMostReplayStreams);
  for (RecordedEvent& event : trace.events) {
    event.thread = threads(event.thread);
    if (event.stream != RecordedEvent::kNoStream) event.stream = streams(event.stream);
  }
  trace.threads = threads.count("threads", notes);
  trace.streams = streams.count("streams", notes);
}

}  // namespace warmpool::command
