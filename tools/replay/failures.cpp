#include "replay/failures.hpp"

#include "base/text.hpp"
#include "formats/program/source_lines.hpp"
#include "replay/recorded_situation.hpp"

namespace warmpool::command {
namespace {

diagnosis::Situation with_source_lines(diagnosis::Situation situation) {
  std::vector<Label> labels;
  labels.reserve(situation.holders.size());
  for (const diagnosis::Holder& holder : situation.holders) labels.push_back(holder.label);
  SourceLines().add_to(labels);
  for (std::size_t i = 0; i < labels.size(); ++i) situation.holders[i].label = std::move(labels[i]);
  return situation;
}

}  // namespace

void report_recorded_failures(const Recording& trace, int device, ReplayReport& report) {
  const RecordedEvent* first = nullptr;
  const RecordedEvent* last = nullptr;
  for (const RecordedEvent& event : trace.events) {
    if (event.op != RecordedEvent::Op::failure || trace.pools[event.pool].device != device)
      continue;
    if (report.recorded_failures++ == 0) first = &event;
    last = &event;
  }
  if (last == nullptr) return;
  const diagnosis::Diagnosis found = diagnose(with_source_lines(situation_of(trace, last->pool)));
  report.recorded_cause = found.cause;
  const double seconds = static_cast<double>(first->nanoseconds) / 1e9;
  report.notes.push_back(formatted(
      "the recorded run ran out of memory {}{}: {}",
      report.recorded_failures == 1 ? "once" : formatted("{} times", report.recorded_failures),
      trace.has_times ? formatted(", {}after {:.1f} s", first == last ? "" : "first ", seconds)
                      : "",
      found.headline));
}

void report_first_failure(const Recording& trace, const Replayer::Refusal& refusal,
                          ReplayReport& report) {
  report.first_failure = refusal.error;
  if (!refusal.situation) return;
  const auto index = static_cast<std::size_t>(refusal.event - trace.events.data());
  const diagnosis::Situation recorded = with_source_lines(situation_at(trace, index));
  diagnosis::Situation situation = *refusal.situation;
  situation.holders = recorded.holders;
  situation.has_times = recorded.has_times;
  situation.framework = recorded.framework;
  situation.conditions.has_stacks = recorded.conditions.has_stacks;
  situation.conditions.limit_set_by_call = recorded.conditions.limit_set_by_call;
  situation.conditions.limit_is_quota = recorded.conditions.limit_is_quota;
  const diagnosis::Diagnosis found = diagnose(situation);
  report.cause = found.cause;
  report.first_failure = request_text(situation) + ": " + to_lines(found);
}

}  // namespace warmpool::command
