// Frees by linked calls what it has allocated as the runtime does, and the reverse.
#define _GNU_SOURCE
#include "runtime.h"

int main(void) {
  start();
  PFN_cuMemFree_v3020 by_default_scope = dlsym(RTLD_DEFAULT, "cuMemFree_v2");
  for (int round = 0; round < 2; ++round) {
    CUdeviceptr block = 0;
    EXPECT_OK((round == 0 ? cuMemFree : by_default_scope)(allocate(kMiB)));
    EXPECT_OK(cuMemAlloc(&block, kMiB));
    EXPECT_OK(RUNTIME(cuMemFree)(block));
  }
  void* pinned = NULL;
  EXPECT_OK(cuMemHostAlloc(&pinned, kMiB, 0));
  EXPECT_OK(RUNTIME(cuMemFreeHost)(pinned));
  return say_whether_pooled();
}
