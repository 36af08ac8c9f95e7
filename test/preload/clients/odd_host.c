// odd_host {clock | pages | protected}: a host whose wall clock is set back by an hour just after
// every reading, whose pages have 64 KiB, and which can forbid mprotect.
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime.h"

enum { kPage = 64 << 10 };

static int forbids_mprotect;

int mprotect(void* address, size_t bytes, int protection) {
  return forbids_mprotect ? -1 : (int)syscall(SYS_mprotect, address, bytes, protection);
}

int getpagesize(void) { return kPage; }

int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = (int)syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += 3600;
  return result;
}

static void expect_idle_memory_to_go_back(void) {
  const CUdeviceptr block = allocate(64 * kMiB);
  EXPECT_OK(RUNTIME(cuMemFree)(block));
  for (int pauses = 0; RUNTIME(cuMemGetAddressRange)(NULL, NULL, block) == 0; ++pauses) {
    EXPECT(pauses < 2000);
    usleep(10000);
  }
}

// The kernel's pages are as they were, so only the distances can be checked.
static void expect_pinned_blocks_whole_pages_apart(void) {
  char* first = NULL;
  EXPECT_OK(RUNTIME(cuMemHostAlloc)((void**)&first, kPage, 0));
  for (size_t bytes = 5000; bytes < 3 * (size_t)kPage; bytes += 30000) {
    char* block = NULL;
    EXPECT_OK(RUNTIME(cuMemHostAlloc)((void**)&block, bytes, 0));
    EXPECT(bytes < kPage || (block - first) % kPage == 0);
  }
}

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  start();
  if (strcmp(argv[1], "clock") == 0) expect_idle_memory_to_go_back();
  if (strcmp(argv[1], "pages") == 0) expect_pinned_blocks_whole_pages_apart();
  if (strcmp(argv[1], "protected") == 0) {
    forbids_mprotect = 1;
    dlsym(RTLD_NEXT, "cuMemFree_v2");
    return say_whether_pooled();
  }
  return puts("done") < 0;
}
