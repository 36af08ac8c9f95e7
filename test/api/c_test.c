/* The C interface, from C. */
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "warmpool/warmpool.h"

#define MIB ((size_t)1 << 20)
#define CHECK(condition) check(condition, #condition, __func__, __LINE__)

enum { kInvalidValue = 1, kOutOfMemory = 2 };

void* allocate_and_free_on_stream_zero_per_thread(size_t bytes);

static int failures;
static CUstream stream;

static void check(int holds, const char* text, const char* test, int line) {
  if (holds) return;
  ++failures;
  fprintf(stderr, "%s, line %d: %s\n  last error: %s\n", test, line, text, warmpool_last_error());
}

static int last_error_has(const char* text) { return strstr(warmpool_last_error(), text) != NULL; }

static unsigned long long figure(const char* name) {
  unsigned long long value = 0;
  CHECK(warmpool_get_stat(name, &value) == 0);
  return value;
}

static void enter_device(CUdevice device) {
  CUcontext context = NULL;
  CHECK(cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS);
  CHECK(cuCtxSetCurrent(context) == CUDA_SUCCESS);
}

static void fill(void* block, size_t bytes, CUstream on) {
  CHECK(cuMemsetD8Async((CUdeviceptr)(uintptr_t)block, 0, bytes, on) == CUDA_SUCCESS);
}

static void the_first_call_needs_no_set_up(void) {
  void* block = NULL;
  CHECK(strcmp(warmpool_last_error(), "") == 0);
  CHECK(warmpool_malloc(&block, 1000) == 0);
  CHECK(warmpool_owns(block) == 1);
  CHECK(figure("live_bytes") == 1024);
  CHECK(warmpool_free(block) == 0);
  CHECK(warmpool_owns(block) == 0);
}

static void zero_bytes_and_failures_write_null(void) {
  void* block = &block;
  CHECK(warmpool_malloc(&block, 0) == 0 && block == NULL);
  block = &block;
  CHECK(warmpool_malloc_async(&block, 0, stream) == 0 && block == NULL);
  block = &block;
  CHECK(warmpool_malloc_async(&block, SIZE_MAX, stream) == kOutOfMemory && block == NULL);
  CHECK(last_error_has("cannot allocate"));
  CHECK(warmpool_free(NULL) == 0 && warmpool_free_async(NULL, stream) == 0);
}

static void bad_arguments_are_invalid_values(void) {
  void* block = NULL;
  unsigned long long value = 0;
  CHECK(warmpool_malloc(NULL, 1) == kInvalidValue);
  CHECK(warmpool_malloc_aligned_async(&block, 1, 3, stream) == kInvalidValue);
  CHECK(warmpool_free(&value) == kInvalidValue && last_error_has("not from this pool"));
  CHECK(warmpool_get_stat("bytes", &value) == kInvalidValue && last_error_has("live_bytes"));
  CHECK(warmpool_enable_peer_access(1) == 0 && warmpool_enable_peer_access(9) != 0);
  CHECK(warmpool_get_stat(NULL, &value) == kInvalidValue);
  CHECK(warmpool_get_stat("live_bytes", NULL) == kInvalidValue);
}

static void a_recorded_block_is_not_reused_at_once(void) {
  void* block = NULL;
  void* next = NULL;
  CHECK(warmpool_malloc_aligned_async(&block, 4096, MIB, stream) == 0);
  CHECK((uintptr_t)block % MIB == 0);
  CHECK(warmpool_record_use(block, CU_STREAM_LEGACY) == 0);
  fill(block, 4096, CU_STREAM_LEGACY);
  CHECK(warmpool_free_async(block, stream) == 0);
  CHECK(warmpool_free_async(block, stream) == kInvalidValue && last_error_has("freed already"));
  CHECK(warmpool_malloc_aligned_async(&next, 4096, MIB, stream) == 0 && next != block);
  CHECK(warmpool_free(next) == 0);
}

static void try_succeeds_between_warm_up_and_trim(void) {
  void* block = NULL;
  CHECK(warmpool_warm_up(64 * MIB) == 0);
  CHECK(warmpool_try_malloc_async(&block, 64 * MIB, stream) == 0);
  CHECK(warmpool_free_async(block, stream) == 0);
  CHECK(warmpool_trim() == 0 && figure("reserved_bytes") == 0);
  CHECK(warmpool_try_malloc_async(&block, 64 * MIB, stream) == kOutOfMemory && block == NULL);
}

static void stream_zero_is_per_thread_in_files_compiled_that_way(void) {
  void* block = NULL;
  void* legacy = NULL;
  CHECK(warmpool_malloc_async(&block, 16 * MIB, CU_STREAM_PER_THREAD) == 0);
  fill(block, 512, CU_STREAM_PER_THREAD);
  CHECK(warmpool_free_async(block, CU_STREAM_PER_THREAD) == 0);
  CHECK(allocate_and_free_on_stream_zero_per_thread(16 * MIB) == block);
  CHECK(warmpool_malloc_async(&legacy, 16 * MIB, 0) == 0 && legacy != block);
  CHECK(warmpool_free(legacy) == 0);
}

static void a_block_goes_back_to_its_own_devices_pool(void) {
  void* block = NULL;
  enter_device(1);
  CHECK(warmpool_malloc(&block, MIB) == 0 && figure("live_bytes") == MIB);
  enter_device(0);
  CHECK(figure("live_bytes") == 0);
  CHECK(warmpool_free(block) == 0);
  CHECK(warmpool_free(block) == kInvalidValue && last_error_has("freed already"));
  enter_device(1);
  CHECK(figure("live_bytes") == 0);
  enter_device(0);
}

static int free_the_spare(size_t bytes, int attempt, void* spare) {
  return bytes == 32 * MIB && attempt == 1 && warmpool_free(spare) == 0;
}

static void the_callback_may_make_room_under_a_limit(void) {
  void* spare = NULL;
  void* block = NULL;
  CHECK(warmpool_set_limit(32 * MIB) == 0);
  CHECK(warmpool_malloc(&spare, 16 * MIB) == 0);
  CHECK(warmpool_malloc(&block, 32 * MIB) == kOutOfMemory && last_error_has("the limit is"));
  CHECK(warmpool_on_out_of_memory(free_the_spare, spare) == 0);
  CHECK(warmpool_malloc(&block, 32 * MIB) == 0);
  CHECK(warmpool_on_out_of_memory(NULL, NULL) == 0);
  CHECK(warmpool_set_limit((size_t)-1) == 0);
  CHECK(warmpool_malloc(&spare, 64 * MIB) == 0);
  CHECK(warmpool_free(block) == 0 && warmpool_free(spare) == 0);
  CHECK(warmpool_trim_to(32 * MIB) == 0 && figure("reserved_bytes") == 32 * MIB);
}

static void a_graph_holds_its_temporaries(void) {
  void* block = NULL;
  CUgraph graph = NULL;
  CHECK(warmpool_share_graph_memory(stream, 1) == kInvalidValue);
  CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) == CUDA_SUCCESS);
  CHECK(warmpool_share_graph_memory(stream, 1) == 0);
  CHECK(warmpool_malloc_async(&block, MIB, stream) == 0 && warmpool_free_async(block, stream) == 0);
  CHECK(cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS && figure("graph_bytes") == MIB);
  CHECK(cuGraphDestroy(graph) == CUDA_SUCCESS && figure("graph_bytes") == 0);
}

static unsigned long long host_figure(const char* name) {
  unsigned long long value = 0;
  CHECK(warmpool_host_get_stat(name, &value) == 0);
  return value;
}

static void pinned_memory_has_its_own_figures_and_limit(void) {
  void* block = &block;
  void* second = NULL;
  CHECK(warmpool_try_host_alloc(&block, MIB, 0) == kOutOfMemory && block == NULL);
  CHECK(warmpool_host_alloc(&block, MIB, 8) == kInvalidValue && last_error_has("flags"));
  CHECK(warmpool_host_warm_up(4 * MIB) == 0 && warmpool_warm_up_thread(stream) == 0);
  CHECK(warmpool_try_host_alloc(&block, 4 * MIB, CU_MEMHOSTALLOC_PORTABLE) == 0);
  CHECK(warmpool_host_owns(block) == 1 && warmpool_owns(block) == 0);
  CHECK(host_figure("live_bytes") == 4 * MIB);
  CHECK(warmpool_host_set_limit(5 * MIB) == 0);
  CHECK(warmpool_host_alloc(&second, 4 * MIB, 0) == kOutOfMemory && last_error_has("pinned"));
  CHECK(warmpool_free(block) == kInvalidValue);
  CHECK(warmpool_record_use(block, stream) == 0 && warmpool_host_free_async(block, stream) == 0);
  CHECK(warmpool_host_alloc(&second, 4 * MIB, 0) == 0 && second == block);
  enter_device(1);
  CHECK(warmpool_host_free(second) == 0 && warmpool_host_free(second) == kInvalidValue);
  CHECK(last_error_has("freed already"));
  enter_device(0);
  CHECK(warmpool_host_set_limit(SIZE_MAX) == 0);
  CHECK(warmpool_trim() == 0 && host_figure("reserved_bytes") == 0);
}

static void managed_memory_has_its_own_figures_and_limit(void) {
  void* block = NULL;
  void* second = NULL;
  unsigned long long value = 0;
  CHECK(warmpool_managed_alloc(&block, 4 * MIB) == 0);
  memset(block, 1, 4 * MIB);
  CHECK(warmpool_managed_owns(block) == 1 && warmpool_owns(block) == 0);
  CHECK(warmpool_managed_get_stat("live_bytes", &value) == 0 && value == 4 * MIB);
  CHECK(warmpool_managed_set_limit(5 * MIB) == 0);
  CHECK(warmpool_managed_alloc(&second, 4 * MIB) == kOutOfMemory && last_error_has("managed"));
  CHECK(warmpool_free(block) == kInvalidValue);
  CHECK(warmpool_record_use(block, stream) == 0 && warmpool_managed_free_async(block, stream) == 0);
  CHECK(warmpool_managed_alloc(&second, 4 * MIB) == 0 && second == block);
  enter_device(1);
  CHECK(warmpool_managed_free(second) == 0 && warmpool_managed_free(second) == kInvalidValue);
  enter_device(0);
  CHECK(warmpool_managed_set_limit(SIZE_MAX) == 0 && warmpool_managed_trim_to(4 * MIB) == 0);
  CHECK(warmpool_managed_get_stat("reserved_bytes", &value) == 0 && value == 4 * MIB);
  CHECK(warmpool_trim() == 0);
  CHECK(warmpool_managed_get_stat("reserved_bytes", &value) == 0 && value == 0);
}

static void a_pitched_block_gives_its_pitch(void) {
  void* block = NULL;
  size_t pitch = 1;
  CHECK(warmpool_malloc_pitch(&block, &pitch, 0, 4) == 0 && block == NULL && pitch == 0);
  CHECK(warmpool_malloc_pitch(&block, NULL, 600, 4) == kInvalidValue);
  CHECK(warmpool_malloc_pitch_async(&block, &pitch, 600, 4, stream) == 0 && pitch == 1024);
  fill(block, 4 * pitch, stream);
  CHECK(warmpool_free(block) == 0);
}

static void a_missing_profile_is_no_error_but_a_failed_save_is(void) {
  CHECK(warmpool_warm_up_from_profile("/dev/null/profile") == 0);
  CHECK(warmpool_save_profile("/dev/null/profile") != 0 && last_error_has("Not a directory"));
  CHECK(warmpool_save_profile(NULL) == kInvalidValue);
}

int main(void) {
  the_first_call_needs_no_set_up();
  enter_device(0);
  CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS);
  zero_bytes_and_failures_write_null();
  bad_arguments_are_invalid_values();
  a_recorded_block_is_not_reused_at_once();
  try_succeeds_between_warm_up_and_trim();
  stream_zero_is_per_thread_in_files_compiled_that_way();
  a_block_goes_back_to_its_own_devices_pool();
  the_callback_may_make_room_under_a_limit();
  a_graph_holds_its_temporaries();
  pinned_memory_has_its_own_figures_and_limit();
  managed_memory_has_its_own_figures_and_limit();
  a_pitched_block_gives_its_pitch();
  a_missing_profile_is_no_error_but_a_failed_save_is();
  return failures != 0;
}
