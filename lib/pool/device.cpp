#include "pool/device.hpp"

#include "memory/host.hpp"

namespace warmpool {

Device::Device(std::optional<int> ordinal, Settings its_settings,
               std::optional<Embedding> its_embedding)
    : settings(std::move(its_settings)),
      embedding(its_embedding),
      ordinal_(ordinal.value_or(kUndecided)) {
  if (embedding) host::share_with_children();
}

int Device::ordinal() {
  int chosen = ordinal_.load();
  if (chosen != kUndecided) return chosen;
  if (process::cuda_is_gone()) process::throw_cuda_is_gone();
  const int current = driver::peek_current_device(settings.driver).value_or(0);
  return ordinal_.compare_exchange_strong(chosen, current) ? current : chosen;
}

Quota* Device::quota_of(MemoryKind kind, const driver::Context& context) const noexcept {
  const bool covered =
      kind == MemoryKind::device || (kind == MemoryKind::managed && !settings.managed_limit);
  return covered && embedding && embedding->quota_of != nullptr
             ? embedding->quota_of(context.device)
             : nullptr;
}

}  // namespace warmpool
