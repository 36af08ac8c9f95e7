#include "memory/peers.hpp"

#include "driver/driver.hpp"

namespace warmpool {

Peers Peers::of(int device) {
  Peers peers;
  for (int other = 0; other < driver::loaded()->devices; ++other) {
    if (other == device) continue;
    int can = 0;
    const CUresult result = driver::api().device_can_access_peer(&can, other, device);
    // A fault of another device must not keep this one's pool from opening.
    (result == CUDA_SUCCESS && can != 0 ? peers.in_reach : peers.out_of_reach).push_back(other);
  }
  return peers;
}

}  // namespace warmpool
