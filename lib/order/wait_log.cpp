#include "order/wait_log.hpp"

#include <map>
#include <mutex>

namespace warmpool {

std::shared_ptr<WaitLog> WaitLog::of(const driver::Context& context) {
  struct Logs {
    std::mutex mutex;
    std::map<unsigned long long, std::weak_ptr<WaitLog>> by_context;
  };
  static Logs& logs = *new Logs;  // Never destroyed: a pool may open while the process exits.
  const std::lock_guard lock(logs.mutex);
  std::erase_if(logs.by_context, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<WaitLog>& known = logs.by_context[context.id];
  std::shared_ptr<WaitLog> log = known.lock();
  if (!log) known = log = std::make_shared<WaitLog>();
  return log;
}

void WaitLog::end(Count wait) noexcept {
  const auto count = static_cast<std::uint64_t>(wait);
  for (std::uint64_t ended = ended_.load();
       ended < count && !ended_.compare_exchange_weak(ended, count);) {
  }
}

}  // namespace warmpool
