#pragma once

#include "pool/kind_pool.hpp"

namespace warmpool::detail {

// A Pool's pinned memory. Write-combined memory is a kind of its own, under the same limit; the
// other flags cost nothing, so every block has them.
class PinnedPool {
 public:
  PinnedPool(KindPool& device, const Settings& settings);

  void* allocate(Bytes bytes, unsigned flags = 0, Effort effort = Effort::full) {
    if (flags == 0) [[likely]] {
      return plain_.allocate(bytes, effort);
    }
    return allocate_with_flags(bytes, flags, effort);
  }

  // The kind that has a live block at `pointer`; failing that, the one that can best say what is
  // wrong with it.
  KindPool& kind_of(const void* pointer) {
    return plain_.holds(pointer) ? plain_ : look_up_kind_of(pointer);
  }

  // Asks the driver nothing, so after a reset it may be out of date.
  [[nodiscard]] bool holds(const void* pointer) const noexcept {
    return plain_.holds(pointer) || write_combined_.holds(pointer);
  }
  [[nodiscard]] bool owns(const void* pointer) const noexcept {
    return plain_.owns(pointer) || write_combined_.owns(pointer);
  }

  Bytes trim(Bytes keep);
  void set_limit(std::optional<Amount> limit);
  Stats stats();

  KindPool& plain() noexcept { return plain_; }
  KindPool& write_combined() noexcept { return write_combined_; }
  std::array<KindPool*, 2> kinds() noexcept { return {&plain_, &write_combined_}; }

 private:
  PinnedPool(KindPool& device, const Settings& settings, const std::shared_ptr<Account>& total);

  void* allocate_with_flags(Bytes bytes, unsigned flags, Effort effort);
  KindPool& look_up_kind_of(const void* pointer);

  KindPool plain_;
  KindPool write_combined_;
};

}  // namespace warmpool::detail
