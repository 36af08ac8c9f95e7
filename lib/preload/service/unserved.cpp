// Tells the pool's diagnosis and its trace about the allocations that went to the driver.
#include "api/c/errors.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/service/contexts.hpp"

namespace warmpool::preload::service {
namespace {

template <typename Visit>
void visit_current_context(Visit visit) noexcept {
  if (has_stopped_pooling() || process::cuda_is_gone()) return;
  code_of(LogLevel::info, [&] {
    if (const Served context = served(current_context())) visit(*context);
  });
}

}  // namespace

void note_failure(MemoryKind kind, std::size_t bytes, std::optional<int> device) noexcept {
  visit_current_context([&](const ServedContext& context) {
    if (!device || device == context.device()) context.pool().pools[kind].refuse(bytes);
  });
}

void note_unpooled() noexcept {
  if (process_settings().record.empty()) return;
  visit_current_context([](const ServedContext& context) {
    context.pool().device_memory().arenas().open().refusals.note_unpooled();
  });
}

}  // namespace warmpool::preload::service
