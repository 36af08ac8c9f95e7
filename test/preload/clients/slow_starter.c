// slow_starter WAY: a program that sets itself up before it uses CUDA, and says what it finds then.
#include <cuda.h>
#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "expect.h"

static int is_starting(void) {
  DIR* threads = opendir("/proc/self/task");
  int found = 0;
  for (struct dirent* entry; (entry = readdir(threads)) != NULL;) {
    char text[300];
    snprintf(text, sizeof text, "/proc/self/task/%s/comm", entry->d_name);
    FILE* file = fopen(text, "r");
    if (file == NULL) continue;
    found |= fgets(text, sizeof text, file) != NULL && strcmp(text, "warmpool-start\n") == 0;
    fclose(file);
  }
  closedir(threads);
  return found;
}

static const char* state(void) {
  unsigned flags = 0;
  int active = 0;
  if (cuDevicePrimaryCtxGetState(0, &flags, &active) != CUDA_SUCCESS) return "cold";
  return active ? "context" : "started";
}

// An exit handler of the driver's would run at this point.
static void expect_no_start(void) {
  const char* const before = state();
  while (is_starting()) usleep(1000);
  puts(strcmp(before, state()) == 0 ? "settled" : "changed");
}

int main(int argc, char** argv) {
#ifdef FORKS
  if (argc > 2) return fork();
#endif
#ifdef CHOOSES_DEVICE
  setenv("CUDA_VISIBLE_DEVICES", "0", 1);
#endif
  EXPECT(argc == 2);
  if (strcmp(argv[1], "exit") == 0) return atexit(expect_no_start);
  while (is_starting()) usleep(1000);
  puts(state());
  if (strcmp(argv[1], "look") == 0) return 0;

  CUcontext context = NULL;
  CUdeviceptr block = 0;
  EXPECT_OK(cuInit(0));
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_OK(cuMemAlloc(&block, 10 << 20));
  EXPECT_OK(cuMemFree(block));
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
  puts(state());
  return 0;
}
