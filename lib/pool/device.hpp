#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "base/memory_kind.hpp"
#include "memory/account.hpp"
#include "order/attachments.hpp"
#include "pool/embedding.hpp"
#include "pool/halts.hpp"
#include "pool/pool_observer.hpp"
#include "warmpool/settings.hpp"

namespace warmpool {

// What all kinds of one pool's memory share, through every reset of the device.
class Device {
 public:
  Device(std::optional<int> ordinal, Settings its_settings, std::optional<Embedding> its_embedding);

  // Settles on the calling thread's device if none is chosen yet. Does not start CUDA.
  int ordinal();

  // The account of a kind of memory, for this life of the context.
  std::shared_ptr<Account> account_of(MemoryKind kind, const driver::Context& context) {
    return accounts_.at(static_cast<std::size_t>(kind)).for_context(context.id);
  }

  // The preload's quota, or null if none covers this kind of memory.
  [[nodiscard]] Quota* quota_of(MemoryKind kind, const driver::Context& context) const noexcept;

  // Call it before the first use.
  void set_observer(PoolObserver& observer) noexcept { observer_ = &observer; }
  [[nodiscard]] PoolObserver& observer() const noexcept { return *observer_; }

  const Settings settings;
  const std::optional<Embedding> embedding;
  Attachments attachments;
  Halts halts;

 private:
  static constexpr int kUndecided = -1;

  std::atomic<int> ordinal_;  // It guards no data.
  std::array<Accounts, kMemoryKinds.size()> accounts_;
  PoolObserver* observer_ = nullptr;
};

}  // namespace warmpool
