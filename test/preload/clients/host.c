// host WAY PLUGIN: allocates as the runtime does, and lets a plugin free and capture. WAY is how
// the plugin is loaded: plain, deep, deep-first (before the driver), deep-dlmopen or apart.
#define _GNU_SOURCE
#include <string.h>

#include "runtime.h"

static void* load(const char* way, const char* path) {
  const int flags = RTLD_NOW | (strncmp(way, "deep", 4) == 0 ? RTLD_DEEPBIND : 0);
  if (strcmp(way, "deep-dlmopen") == 0) return dlmopen(LM_ID_BASE, path, flags);
  return strcmp(way, "apart") == 0 ? dlmopen(LM_ID_NEWLM, path, flags) : dlopen(path, flags);
}

// If the pool misses the first free, it takes the small block for the large one.
static void expect_whole_blocks_after(int (*free_block)(CUdeviceptr), CUdeviceptr large) {
  EXPECT_OK(free_block(large));
  CUdeviceptr small = 0;
  EXPECT_OK(UNHOOKED(cuMemAlloc)(&small, 2 * kMiB));
  EXPECT(small != large || RUNTIME(cuMemFree)(small) == 0);
  const CUdeviceptr next = allocate(64 * kMiB);
  EXPECT_OK(RUNTIME(cuMemsetD8)(next, 1, 64 * kMiB));
  EXPECT_OK(free_block(next));
}

static void expect_capture_to_survive_a_free(void* plugin) {
  int (*begin)(CUstream) = dlsym(plugin, "begin_capture");
  int (*end)(CUstream) = dlsym(plugin, "end_capture");
  CUstream stream = NULL;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  const CUdeviceptr block = allocate(kMiB);
  EXPECT_OK(RUNTIME(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
  EXPECT_OK(RUNTIME(cuThreadExchangeStreamCaptureMode)(&mode));
  EXPECT_OK(begin(stream));
  EXPECT_OK(RUNTIME(cuMemFree)(block));
  EXPECT_OK(end(stream));
}

int main(int argc, char** argv) {
  EXPECT(argc == 3);
  void* plugin = strcmp(argv[1], "deep-first") == 0 ? load(argv[1], argv[2]) : NULL;
  start();
  void* pinned = NULL;
  EXPECT_OK(RUNTIME(cuMemHostAlloc)(&pinned, kMiB, 0));
  const CUdeviceptr large = allocate(64 * kMiB);
  if (plugin == NULL) plugin = load(argv[1], argv[2]);
  EXPECT(plugin != NULL);
  int (*linked_free)(CUdeviceptr) = dlsym(plugin, "linked_free");
  if (strcmp(argv[1], "apart") == 0) {
    EXPECT(linked_free(large) == CUDA_ERROR_NOT_INITIALIZED);
    EXPECT_OK(RUNTIME(cuMemsetD8)(large, 1, 64 * kMiB));
    return say_whether_pooled();
  }
  expect_whole_blocks_after(linked_free, large);
  expect_whole_blocks_after(dlsym(plugin, "looked_up_free"), allocate(64 * kMiB));
  EXPECT_OK(((int (*)(void*))dlsym(plugin, "linked_free_host"))(pinned));
  expect_capture_to_survive_a_free(plugin);
  return say_whether_pooled();
}
