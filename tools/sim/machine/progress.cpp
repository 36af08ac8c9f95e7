#include "sim/machine/progress.hpp"

#include <algorithm>

#include "sim/calls/contexts.hpp"
#include "sim/checker/late_copies.hpp"

namespace warmpool::sim {

bool is_held(const Clock& work) {
  return std::any_of(state().holds.begin(), state().holds.end(), [&](const auto& entry) {
    return !entry.second.tick.known() && work.covers(entry.second.tick);
  });
}

bool query(Clock& work) {
  if (!work.finished() || is_held(work)) return false;
  work.mark_known();
  return true;
}

bool poll(Clock& work, int& refusals) {
  constexpr int kMostRefusals = 500;
  if (refusals >= kMostRefusals && !is_held(work)) work.mark_finished();
  const bool over = query(work);
  refusals = over ? 0 : std::min(refusals + 1, kMostRefusals);
  return over;
}

void wait(Clock work, const Context& context) {
  const std::uint64_t context_id = context.id.get();
  block_while([&] { return is_held(work); });
  work.mark_known();
  complete_known_copies();
  require(context.id.get() == context_id, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  require_usable(context);
}

void abort_work(Context& context) {
  std::erase_if(state().holds, [&](const auto& entry) { return entry.second.context == &context; });
  drop_late_copies(context);
  context.queued.mark_known();
  state().unblocked.notify_all();
}

}  // namespace warmpool::sim
