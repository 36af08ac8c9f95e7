#include "report/calls.hpp"

#include <algorithm>

#include "report/timeline.hpp"

namespace warmpool::report {

CallCounts::CallCounts(const PoolRun& run, const Holders& holders) : run_(run) {
  Bytes live = 0;
  for (std::uint32_t position = 0; position < run.size(); ++position) {
    const RecordedEvent& event = run[position];
    if (event.op == Op::allocate) live += event.bytes;
    if (event.op == Op::free) live -= event.bytes;
    if (event.op == Op::failure) {
      fold(holders.key_of(event.label), {position, live});
    } else if (event.took_nanoseconds != 0) {
      ++slow_calls_;
      slowest_.offer(event.took_nanoseconds, {position, live});
    }
  }
}

void CallCounts::fold(HolderKey holder, Noted failure) {
  ++failures_;
  last_failure_ = failure.position;
  const Bytes bytes = run_[failure.position].bytes;
  auto found = std::ranges::find(folded_, holder, &Folded::holder);
  if (found == folded_.end()) {
    if (folded_.size() == kMostRows) return;
    found = folded_.insert(found, {holder, failure, {}});
    found->row.least_bytes = bytes;
  }
  Failures& row = found->row;
  ++row.count;
  row.least_bytes = std::min(row.least_bytes, bytes);
  row.most_bytes = std::max(row.most_bytes, bytes);
  row.last_at = run_.when(failure.position);
}

std::vector<std::uint32_t> CallCounts::notable_failures() const {
  std::vector<std::uint32_t> positions;
  positions.reserve(folded_.size() + 1);
  for (const Folded& folded : folded_) positions.push_back(folded.first.position);
  if (last_failure_ && *last_failure_ != positions.back()) positions.push_back(*last_failure_);
  return positions;
}

void CallCounts::add_to(PoolReport& pool, Names& names) {
  const auto call_for = [&](const Noted& noted, HolderKey holder) {
    const RecordedEvent& event = run_[noted.position];
    return Call{run_.when(noted.position),
                moments_before(pool.columns, noted.position),
                name_of(event.op),
                event.bytes,
                noted.live,
                event.took_nanoseconds,
                thread_name(run_.recording(), event.thread),
                names.holder(holder),
                names.stack(event.label)};
  };
  pool.failures = failures_;
  pool.slow_calls = slow_calls_;
  for (const Folded& folded : folded_) {
    pool.failed.emplace_back(folded.row).first = call_for(folded.first, folded.holder);
  }
  for (const Noted& noted : slowest_.take()) {
    pool.slowest.push_back(
        call_for(noted, names.holders().key_of(origin_of(run_[noted.position]))));
  }
}

}  // namespace warmpool::report
