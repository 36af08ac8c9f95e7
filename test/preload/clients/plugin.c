// A library that is linked to the driver, and also finds it by its own dlsym.
#define _GNU_SOURCE
#include "runtime.h"

// Volatile against a tail call, so that this library is the caller.
int linked_free(CUdeviceptr block) {
  volatile CUresult result = cuMemFree(block);
  return result;
}

int linked_free_host(void* block) { return cuMemFreeHost(block); }

int looked_up_free(CUdeviceptr block) { return RUNTIME(cuMemFree)(block); }

int begin_capture(CUstream stream) {
  return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
}

int end_capture(CUstream stream) {
  CUgraph graph = NULL;
  return cuStreamEndCapture(stream, &graph);
}
