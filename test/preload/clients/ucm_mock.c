// Does what UCX's libucm_cuda does: asks dlsym for the driver's functions through its own handle,
// and writes a jump over their first instructions. For one thread only.
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "expect.h"
#include "ucm.h"

struct Patch {
  char* function;
  char other_code[16];
};

static struct Patch allocation_patch, free_patch;
static Handler the_handler;

// UCX moves the first instructions elsewhere. Putting them back for each call needs no decoder.
static void toggle(struct Patch* patch) {
  char code[sizeof patch->other_code];
  const size_t offset = (uintptr_t)patch->function % (size_t)getpagesize();
  EXPECT_OK(
      mprotect(patch->function - offset, offset + sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC));
  memcpy(code, patch->function, sizeof code);
  memcpy(patch->function, patch->other_code, sizeof code);
  memcpy(patch->other_code, code, sizeof code);
  __builtin___clear_cache(patch->function, patch->function + sizeof code);
}

static CUresult on_allocation(CUdeviceptr* block, size_t bytes) {
  toggle(&allocation_patch);
  const CUresult result = ((__typeof__(&cuMemAlloc))allocation_patch.function)(block, bytes);
  toggle(&allocation_patch);
  if (result == 0) the_handler(kAllocationEvent, &(struct Event){(void*)*block, bytes}, NULL);
  return result;
}

size_t size_seen_by_mock(CUdeviceptr block) {
  size_t bytes = 1;
  cuMemGetAddressRange(NULL, &bytes, block);
  return bytes;
}

static CUresult on_free(CUdeviceptr block) {
  const size_t bytes = size_seen_by_mock(block);
  the_handler(kFreeEvent, &(struct Event){(void*)block, bytes}, NULL);
  toggle(&free_patch);
  const CUresult result = ((__typeof__(&cuMemFree))free_patch.function)(block);
  toggle(&free_patch);
  return result;
}

static void install(struct Patch* patch, const char* name, void* replacement) {
#if defined(__x86_64__)
  const uint32_t jump[2] = {0x000225ff, 0};  // jmp *2(%rip)
#else
  const uint32_t jump[2] = {0x58000050, 0xd61f0200};  // ldr x16, 8; br x16
#endif
  Dl_info self;
  EXPECT(dladdr(&the_handler, &self) != 0);
  patch->function = dlsym(dlopen(self.dli_fname, RTLD_LAZY), name);
  EXPECT(patch->function != NULL);
  memcpy(patch->other_code, jump, sizeof jump);
  memcpy(patch->other_code + sizeof jump, &replacement, sizeof replacement);
  toggle(patch);
}

int ucm_set_event_handler(int types, int priority, Handler handler, void* argument) {
  (void)types, (void)priority, (void)argument;
  the_handler = handler;
  install(&allocation_patch, "cuMemAlloc_v2", on_allocation);
  install(&free_patch, "cuMemFree_v2", on_free);
  return 0;
}
