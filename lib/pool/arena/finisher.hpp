#pragma once

#include <atomic>

#include "order/attachments.hpp"
#include "order/context_wait.hpp"
#include "pool/arena/tiers.hpp"

namespace warmpool {

// Brings freed memory to the finished state, by fences and by waits for the device.
class Finisher {
 public:
  Finisher(Tiers& tiers, Attachments& attachments, ContextWait::QuickWait quick_wait)
      : tiers_(tiers),
        parts_(tiers.parts),
        attachments_(attachments),
        context_wait_(parts_.context, &parts_.footprint.times, quick_wait) {}

  // For a call that was given the stream. A fence that fails is logged, and its memory stays
  // unfenced.
  void fence(StreamHeap& stream) noexcept { fence(stream, stream.ref); }
  void fence(StreamHeap& stream, const StreamRef& by) noexcept;

  // An attached stream's handle may be used at any time, not only in a call that was given it.
  void fence_attached_streams();

  // Fences all that a stream holds, in its thread caches too, and ends its lease.
  void retire(StreamHeap& stream);

  // Learns which fences have finished. A failure is only logged.
  void poll() noexcept;

  // `wait_for_all_users`, `wait_for_all_streams` and `close` wait for the device, so call them with
  // no lock held.

  // The wait of a free without a stream: for all work that can reach a block of this arena.
  void wait_for_all_users();
  // Waits for the whole context, which finishes every stream's frees.
  void wait_for_all_streams();
  // The last wait, before the arena's memory goes. False if work may still be running.
  [[nodiscard]] bool close() noexcept;

  // Waits a moment for the driver to report a destroyed graph. False if it reports none.
  bool wait_for_news_of_graphs();

  // Counts memory that was freed behind a stream which may never be fenced again.
  void strand(Bytes bytes) noexcept { stranded_.fetch_add(bytes, std::memory_order_relaxed); }
  // What has been stranded since the last wait for all streams.
  [[nodiscard]] Bytes stranded() const noexcept {
    return stranded_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] ContextWait& context_wait() noexcept { return context_wait_; }

 private:
  void share_out_budget_if_due();

  Tiers& tiers_;
  ArenaParts& parts_;
  Attachments& attachments_;
  ContextWait context_wait_;
  // Relaxed: they guard no data.
  std::atomic<std::uint64_t> next_share_out_ = 0;  // A count of fences.
  std::atomic<Bytes> stranded_ = 0;
};

}  // namespace warmpool
