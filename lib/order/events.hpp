#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "driver/context.hpp"
#include "order/identity.hpp"
#include "order/wait_gate.hpp"
#include "order/wait_log.hpp"

namespace warmpool {

// A context's events. They are made on demand and reused.
class Events {
 public:
  explicit Events(const driver::Context& context)
      : context_(context), waits_(WaitLog::of(context)) {}

  CUevent take();
  void give_back(CUevent event) noexcept;

  // Makes events until there are this many in all.
  void reserve(std::size_t count);
  [[nodiscard]] std::size_t count();

  // Makes `event` finish after all that is queued on the stream, which this thread can reach.
  // False if the stream is blocked by a capture.
  bool record(CUevent event, const StreamRef& stream);

  [[nodiscard]] bool has_finished(CUevent event) const;

  // Only for a context that is still alive.
  void destroy_all() noexcept;

  [[nodiscard]] WaitGate& gate() const noexcept { return WaitGate::of_device(context_.device); }
  [[nodiscard]] const WaitLog& waits() const noexcept { return *waits_; }
  [[nodiscard]] std::uint64_t recorded() const noexcept {
    return recorded_.load(std::memory_order_relaxed);
  }

 private:
  CUevent create();
  bool record_beside_captures(CUevent event, CUstream handle);
  CUresult record_across_contexts(CUevent event, const StreamRef& stream) const;

  const driver::Context& context_;
  const std::shared_ptr<WaitLog> waits_;
  std::atomic<std::uint64_t> recorded_ = 0;  // Relaxed: it guards no data.
  std::mutex mutex_;
  std::vector<CUevent> all_;
  std::vector<CUevent> idle_;
};

}  // namespace warmpool
