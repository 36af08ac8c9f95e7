#pragma once

#include <vector>

namespace warmpool {

// Note [Peers]: cudaDeviceEnablePeerAccess does not cover mapped pages, and a plain copy between
// devices fails on a page that is closed to the other device. The pool sees neither call, so it
// opens its pages from the start to every device that can reach them, as ncclMemAlloc does. If some
// device cannot reach them, only whole blocks can be copied.
struct Peers {
  // The other visible devices. Asking creates no context.
  static Peers of(int device);

  std::vector<int> in_reach;
  std::vector<int> out_of_reach;
};

}  // namespace warmpool
