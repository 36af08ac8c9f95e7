#include "memory/child.hpp"

#include <sys/shm.h>

#include <cerrno>
#include <cstdint>
#include <utility>

namespace warmpool {

Child::Child() noexcept {
  const int segment = shmget(IPC_PRIVATE, 1, 0600);
  if (segment < 0) return;
  void* const address = shmat(segment, nullptr, SHM_RDONLY);
  shmctl(segment, IPC_RMID, nullptr);
  if (reinterpret_cast<std::intptr_t>(address) == -1) return;
  segment_ = segment;
  attached_ = address;
}

void Child::forked() noexcept {
  if (attached_ != nullptr) shmdt(std::exchange(attached_, nullptr));
}

bool Child::has_ended() const noexcept {
  shmid_ds state{};
  // A process that has dropped its privileges is refused, but still told when the segment is gone.
  return segment_ >= 0 && shmctl(segment_, IPC_STAT, &state) != 0 &&
         (errno == EINVAL || errno == EIDRM);
}

}  // namespace warmpool
