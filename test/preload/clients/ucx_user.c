// ucx_user LIBUCM_CUDA: UCX must know of a block while the program has it, and must hear of the
// free of one that it has exported. Exits with 77 if that UCX cannot be used.
#define _GNU_SOURCE
#include "runtime.h"
#include "ucm.h"

static const size_t kBytes = 10 << 20;
static CUdeviceptr known;

static void on_event(int type, struct Event* event, void* argument) {
  (void)argument;
  if (type == kAllocationEvent && event->bytes == kBytes) known = (CUdeviceptr)event->address;
  if (type == kFreeEvent && event->bytes == kBytes && (CUdeviceptr)event->address == known)
    known = 0;
}

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  start();
  dlopen("libucs.so.0", RTLD_NOW | RTLD_GLOBAL);  // libucm uses it without naming it.
  void* ucm = dlopen(argv[1], RTLD_NOW);
  if (ucm == NULL) return puts(dlerror()), 77;
  __typeof__(&ucm_set_event_handler) set_handler = dlsym(ucm, "ucm_set_event_handler");
  if (set_handler(kAllocationEvent | kFreeEvent, 0, on_event, NULL) != 0) {
    return puts("UCX cannot patch the driver"), 77;
  }
  EXPECT_OK(RUNTIME(cuMemFree)(allocate(kBytes)));
  const CUdeviceptr block = allocate(kBytes);
  EXPECT(known == block);
  CUipcMemHandle handle;
  EXPECT_OK(RUNTIME(cuIpcGetMemHandle)(&handle, block));
  EXPECT_OK(RUNTIME(cuMemFree)(block));
  EXPECT(known == 0);

  // Its own questions go to the driver, which knows a reused block by its first size.
  size_t (*size_seen_by_mock)(CUdeviceptr) = dlsym(ucm, "size_seen_by_mock");
  EXPECT_OK(RUNTIME(cuMemFree)(allocate(kBytes)));
  EXPECT(size_seen_by_mock == NULL || size_seen_by_mock(allocate(kBytes - 4096)) == kBytes);
  return say_whether_pooled();
}
