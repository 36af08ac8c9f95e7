// Succeeds if the pool sees a transport that is part of the program's own file.
#include "warmpool/warmpool.hpp"

#pragma GCC visibility push(default)
#ifdef WARMPOOL_TEST_NCCL
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int ncclGetVersion(int* /*version*/) { return 0; }
#else
extern "C" void ucp_get_version(unsigned* /*major*/, unsigned* /*minor*/, unsigned* /*release*/) {}
#endif
#pragma GCC visibility pop

int main() { return warmpool::default_pool().backing() == warmpool::Backing::whole ? 0 : 1; }
