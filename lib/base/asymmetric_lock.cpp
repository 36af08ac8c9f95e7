#include "base/asymmetric_lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/backoff.hpp"

namespace warmpool {
namespace {

bool has_membarrier() noexcept {
  static const bool registered =
      syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
  return registered;
}

}  // namespace

AsymmetricLock::AsymmetricLock() noexcept { reopen(); }

void AsymmetricLock::prepare() noexcept { has_membarrier(); }

bool AsymmetricLock::enter_slowly() noexcept {
  inside_.exchange(true);
  return state_.load() != State::closed;
}

bool AsymmetricLock::barrier() noexcept {
  return !has_membarrier() || syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void AsymmetricLock::wait_for_owner() const noexcept {
  for (Backoff backoff; inside_.load();) backoff.pause();
}

void AsymmetricLock::reopen() noexcept {
  state_.store(has_membarrier() ? State::open : State::open_with_barrier,
               std::memory_order_release);
}

}  // namespace warmpool
