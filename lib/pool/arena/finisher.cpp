#include "pool/arena/finisher.hpp"

#include <chrono>

#include "base/log.hpp"

namespace warmpool {
namespace {

// The driver reports a destroyed graph from a thread of its own, usually within a fraction of this
// delay.
constexpr std::chrono::milliseconds kGraphNewsDelay{2};

}  // namespace

void Finisher::fence(StreamHeap& stream, const StreamRef& by) noexcept {
  try {
    stream.lock()->fence(by);
    share_out_budget_if_due();
  } catch (...) {
    log::write_current_exception(LogLevel::info);
  }
}

void Finisher::share_out_budget_if_due() {
  const std::uint64_t fences = parts_.events.recorded();
  if (fences < next_share_out_.load(std::memory_order_relaxed)) return;
  const auto shared = tiers_.shared.lock();
  if (fences < next_share_out_.load(std::memory_order_relaxed)) return;
  next_share_out_.store(fences + shared->streams.share_out_budget(), std::memory_order_relaxed);
}

void Finisher::fence_attached_streams() {
  const std::vector<std::shared_ptr<StreamHeap>> streams = tiers_.shared.lock()->streams.unfenced();
  for (const auto& stream : streams) {
    attachments_.while_attached(stream->id, [&] {
      StreamRef unasked = stream->ref;
      unasked.may_begin_capture = true;
      stream->lock()->fence(unasked);
    });
  }
}

void Finisher::retire(StreamHeap& stream) {
  tiers_.shared.lock()->streams.drain_caches(&stream);
  fence(stream);
  const auto spans = stream.lock();
  spans->lease.end(spans->unfenced_bytes());
}

void Finisher::poll() noexcept {
  try {
    const std::vector<std::shared_ptr<StreamHeap>> streams = tiers_.shared.lock()->streams.all();
    for (const auto& stream : streams) stream->poll_unlocked(parts_.events);
    tiers_.collect_from_graphs();
    const auto shared = tiers_.shared.lock();
    shared->pending.collect_known(shared->zones);
  } catch (...) {
    log::write_current_exception(LogLevel::debug);
  }
}

void Finisher::wait_for_all_users() {
  context_wait_.wait_for_current_sibling();
  if (parts_.kind.reached_by_other_devices) context_wait_.wait_for_other_devices();
  if (parts_.wait_would_help.load(std::memory_order_relaxed)) return wait_for_all_streams();
  context_wait_.wait();
}

void Finisher::wait_for_all_streams() {
  // Epochs are closed first: only what was freed before the wait began is finished by it.
  std::vector<StreamPoint> points = tiers_.shared.lock()->streams.close_epochs();
  const std::optional<StreamPoint> others =
      tiers_.shared.lock()->streams.close_epoch_of_other_devices();
  stranded_.store(0, std::memory_order_relaxed);
  context_wait_.wait();
  if (others) {
    context_wait_.wait_for_other_devices();
    points.push_back(*others);
  }
  for (const StreamPoint& point : points) point.stream->lock()->fences.finish_through(point.epoch);
}

bool Finisher::close() noexcept {
  if (!context_wait_.close()) return false;
  if (!parts_.kind.reached_by_other_devices || parts_.footprint.reserved() == 0) return true;
  try {
    context_wait_.wait_for_other_devices();
    return true;
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
    return false;
  }
}

bool Finisher::wait_for_news_of_graphs() {
  using std::chrono::steady_clock;
  const GraphMemory& graphs = tiers_.graphs;
  if (graphs.bytes() == 0) return false;
  const auto deadline = steady_clock::now() + kGraphNewsDelay;
  for (Backoff backoff; !graphs.has_news() && steady_clock::now() < deadline;) backoff.pause();
  return graphs.has_news();
}

}  // namespace warmpool
