// Finds the code in this process that takes each block for one driver allocation.
//
// Note [Transports]: a mapped block may lie on several pages, and cuMemGetAddressRange reports only
// one of them. UCX, Open MPI and NCCL before 2.28 share or register that range and then transfer
// the whole length, which gives wrong data with no error. Every NCCL also keeps a captured buffer's
// registration by its address for a while after the graph is gone, when the pool may have put
// another page there.
#pragma once

#include <atomic>
#include <optional>
#include <string>

namespace warmpool {

// Why such code is present or likely to be loaded, as in "libucp.so.0 is loaded". Call it with no
// lock held: it takes the dynamic loader's lock, whose holder may be allocating in a constructor.
std::optional<std::string> find_transport();

// Warns once if a transport appears after a pool has chosen pages. Thread-safe.
class LateTransportWatch {
 public:
  // It is cheap unless a library has been loaded since the last call. Call it with no lock held.
  void look();

 private:
  // These atomics guard no data.
  std::atomic<unsigned long long> loads_seen_ = 0;
  std::atomic<bool> warned_ = false;
};

}  // namespace warmpool
