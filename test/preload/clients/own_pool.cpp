// own_pool [warm]: a program with a Pool of its own, which it destroys before it ends. It uses two
// blocks ten times over, and the driver is slow to give memory.
#include <chrono>
#include <cstdio>
#include <thread>

#include "sim/control.hpp"
#include "warmpool/pool.hpp"

int main(int argc, char** /*argv*/) {
  constexpr std::size_t kBytes = 64 << 20;
  {
    warmpool::Pool pool;
    if (argc > 1) pool.warm_up({4 * kBytes});
    for (const char* call : {"cuMemAlloc", "cuMemCreate"}) {
      warmpool::sim::on_call(call,
                             [] { std::this_thread::sleep_for(std::chrono::milliseconds(10)); });
    }
    for (int round = 0; round < 10; ++round) {
      void* const first = pool.allocate(kBytes);
      pool.deallocate(pool.allocate(kBytes));
      pool.deallocate(first);
    }
  }
  std::puts("done");
  return 0;
}
