// holder [ENDING]: a program that never frees its one block, and then ends in the way named.
#include <cuda.h>
#include <string.h>

#include "expect.h"

__attribute__((noinline)) static CUdeviceptr load_weights(void) {
  CUdeviceptr block = 0;
  EXPECT_OK(cuMemAlloc(&block, 4 << 20));
  return block;
}

int main(int argc, char** argv) {
  const char* ending = argc > 1 ? argv[1] : "";
  CUcontext context = NULL;
  EXPECT_OK(cuInit(0));
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_OK(cuCtxSetCurrent(context));
  CUdeviceptr block = load_weights();

  if (strcmp(ending, "run-out") == 0) {
    for (int i = 0; i < 100; ++i) {
      EXPECT(cuMemAlloc(&block, (size_t)100 << 30) == CUDA_ERROR_OUT_OF_MEMORY);
    }
  } else if (strcmp(ending, "reset") == 0) {
    EXPECT_OK(cuDevicePrimaryCtxReset(0));
  } else if (strcmp(ending, "system") == 0) {
    EXPECT(system(argv[2]) == 0);
  }
  return 0;
}
