/* The C interface. Allocation uses the current device's default pool; a block may be freed while
 * any device is current. Calls that return int give cudaError_t's numbers, so 0 is success. */
#ifndef WARMPOOL_H
#define WARMPOOL_H

#include <stddef.h> /* NOLINT(modernize-deprecated-headers) */

#include "warmpool/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As cudaMalloc and cudaFree; the free waits for the device. On failure, and for zero bytes,
 * *block is null. */
WARMPOOL_C_API int warmpool_malloc(void** block, size_t bytes);
WARMPOOL_C_API int warmpool_free(void* block);

/* As cudaMallocAsync and cudaFreeAsync. */
WARMPOOL_C_API int warmpool_malloc_async(void** block, size_t bytes, struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_free_async(void* block, struct CUstream_st* stream);

/* As warmpool_malloc_async, aligned to a power of two of up to 1 GiB. */
WARMPOOL_C_API int warmpool_malloc_aligned_async(void** block, size_t bytes, size_t alignment,
                                                 struct CUstream_st* stream);

/* As warmpool_malloc_async, but returns 2 (cudaErrorMemoryAllocation) rather than grow or wait. */
WARMPOOL_C_API int warmpool_try_malloc_async(void** block, size_t bytes,
                                             struct CUstream_st* stream);

/* As cudaMallocPitch, with and without a stream. */
WARMPOOL_C_API int warmpool_malloc_pitch(void** block, size_t* pitch, size_t width_bytes,
                                         size_t height);
WARMPOOL_C_API int warmpool_malloc_pitch_async(void** block, size_t* pitch, size_t width_bytes,
                                               size_t height, struct CUstream_st* stream);

/* As cudaHostAlloc, with its flags, and cudaFreeHost, which waits for the device. */
WARMPOOL_C_API int warmpool_host_alloc(void** block, size_t bytes, unsigned flags);
WARMPOOL_C_API int warmpool_host_free(void* block);

/* Does not wait. The block is reused once all that is queued on stream now has finished. */
WARMPOOL_C_API int warmpool_host_free_async(void* block, struct CUstream_st* stream);

/* As warmpool_host_alloc, but returns 2 (cudaErrorMemoryAllocation) rather than grow or wait. */
WARMPOOL_C_API int warmpool_try_host_alloc(void** block, size_t bytes, unsigned flags);

/* Lets forked children read and write the pinned blocks that are live at the fork, as they can with
 * cudaHostAlloc. It holds for the memory that the process pins from now on, which takes longer to
 * pin. It does not start CUDA. */
WARMPOOL_C_API void warmpool_host_share_with_children(void);

/* As cudaMallocManaged and cudaFree, which waits for the device. The host may use the block at
 * once, and it has no advice from its last owner. */
WARMPOOL_C_API int warmpool_managed_alloc(void** block, size_t bytes);
WARMPOOL_C_API int warmpool_managed_free(void* block);

/* Does not wait. The block is reused once all that is queued on stream now has finished. */
WARMPOOL_C_API int warmpool_managed_free_async(void* block, struct CUstream_st* stream);

/* Copies between any host memory and the device, in the order of stream. When they return, the
 * host's bytes have been read or written. The destinations of a batch do not overlap. */
typedef struct warmpool_copy {
  void* to;
  const void* from;
  size_t bytes;
} warmpool_copy;
WARMPOOL_C_API int warmpool_copy_to_device(void* to, const void* from, size_t bytes,
                                           struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_copy_to_host(void* to, const void* from, size_t bytes,
                                         struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_copy_batch_to_device(const warmpool_copy* pieces, size_t count,
                                                 struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_copy_batch_to_host(const warmpool_copy* pieces, size_t count,
                                               struct CUstream_st* stream);

/* Declares that stream uses a block of any kind too. The stream must outlive the free. */
WARMPOOL_C_API int warmpool_record_use(void* block, struct CUstream_st* stream);

/* 1 if pointer is the start of a live device block of any default pool, otherwise 0. */
WARMPOOL_C_API int warmpool_owns(const void* pointer);

/* 1 if pointer is anywhere in the memory of any default pool, of any kind, live or free. */
WARMPOOL_C_API int warmpool_contains(const void* pointer);

/* Creates the context, and grows the pool until device_bytes are free. */
WARMPOOL_C_API int warmpool_warm_up(size_t device_bytes);

/* Warms up from a profile, and saves one. A profile that cannot be used gives only a warning. */
WARMPOOL_C_API int warmpool_warm_up_from_profile(const char* path);
WARMPOOL_C_API int warmpool_save_profile(const char* path);

/* Prepares the calling thread for calls without a stream, and on stream. */
WARMPOOL_C_API int warmpool_warm_up_thread(struct CUstream_st* stream);

/* Gives all free memory back to the driver, pinned and managed memory too. */
WARMPOOL_C_API int warmpool_trim(void);

/* Gives free device memory back until at most keep bytes are reserved. */
WARMPOOL_C_API int warmpool_trim_to(size_t keep);

/* Changes the limit; (size_t)-1 removes it. */
WARMPOOL_C_API int warmpool_set_limit(size_t bytes);

/* Called before an allocation fails; a result other than 0 has it tried again. Null removes it. */
typedef int (*warmpool_out_of_memory_callback)(size_t bytes, int attempt, void* user_data);
WARMPOOL_C_API int warmpool_on_out_of_memory(warmpool_out_of_memory_callback callback,
                                             void* user_data);

/* Lets the capture under way on stream share temporaries with the other graphs that were given the
 * same group, which is not 0. They must never run at the same time. */
WARMPOOL_C_API int warmpool_share_graph_memory(struct CUstream_st* stream,
                                               unsigned long long group);

/* Lets kernels on peer_device use the blocks of the current device's pool. */
WARMPOOL_C_API int warmpool_enable_peer_access(int peer_device);

/* Sharing a block with another process. The exported bytes can be sent by any means. Close an
 * imported block before its exporter frees it. bytes may be null. */
typedef struct warmpool_exported_block {
  unsigned char bytes[192];
} warmpool_exported_block;
WARMPOOL_C_API int warmpool_export_block(warmpool_exported_block* exported, void* block);
WARMPOOL_C_API int warmpool_import_block(void** block, size_t* bytes,
                                         const warmpool_exported_block* exported);
WARMPOOL_C_API int warmpool_close_imported_block(void* block);

/* Reads a figure by its name in warmpool::Stats, such as "reserved_bytes". */
WARMPOOL_C_API int warmpool_get_stat(const char* name, unsigned long long* value);

/* The same as the calls without "host", for pinned memory. */
WARMPOOL_C_API int warmpool_host_owns(const void* pointer);
WARMPOOL_C_API int warmpool_host_warm_up(size_t bytes);
WARMPOOL_C_API int warmpool_host_trim_to(size_t keep);
WARMPOOL_C_API int warmpool_host_set_limit(size_t bytes);
WARMPOOL_C_API int warmpool_host_get_stat(const char* name, unsigned long long* value);

/* The same as the calls without "managed", for managed memory. */
WARMPOOL_C_API int warmpool_managed_owns(const void* pointer);
WARMPOOL_C_API int warmpool_managed_trim_to(size_t keep);
WARMPOOL_C_API int warmpool_managed_set_limit(size_t bytes);
WARMPOOL_C_API int warmpool_managed_get_stat(const char* name, unsigned long long* value);

/* Until the matching pop, the blocks that this thread allocates carry the name, as with
 * warmpool::Tag. The text is copied. A pop with nothing pushed is an error. */
WARMPOOL_C_API int warmpool_push_tag(const char* name);
WARMPOOL_C_API int warmpool_pop_tag(void);

/* Until the matching pop, the device blocks that this thread allocates belong to the region of this
 * name, as with warmpool::Region. "" means none. A push that fails needs no pop. */
WARMPOOL_C_API int warmpool_push_region(const char* name);
WARMPOOL_C_API int warmpool_pop_region(void);

/* The pause waits for the devices, and gives the region's pages back to the driver; its blocks keep
 * their addresses. Their contents wait in pinned memory, or are dropped if keep_contents is 0. A
 * call that fails changes nothing, and may be repeated. */
WARMPOOL_C_API int warmpool_pause(const char* name, int keep_contents);
WARMPOOL_C_API int warmpool_resume(const char* name);

/* Writes a snapshot of the process's pools. %p in the path is the process's id, and %h the host. */
WARMPOOL_C_API int warmpool_save_snapshot(const char* path);

/* The message of this thread's latest failed call, or "". Valid until its next failed call. */
WARMPOOL_C_API const char* warmpool_last_error(void);

/* The same calls with stream 0 as the per-thread default stream. Files compiled that way get
 * these under the names above. */
WARMPOOL_C_API int warmpool_malloc_async_ptsz(void** block, size_t bytes,
                                              struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_free_async_ptsz(void* block, struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_malloc_aligned_async_ptsz(void** block, size_t bytes, size_t alignment,
                                                      struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_try_malloc_async_ptsz(void** block, size_t bytes,
                                                  struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_record_use_ptsz(void* block, struct CUstream_st* stream);

WARMPOOL_C_API int warmpool_share_graph_memory_ptsz(struct CUstream_st* stream,
                                                    unsigned long long group);

WARMPOOL_C_API int warmpool_malloc_pitch_async_ptsz(void** block, size_t* pitch, size_t width_bytes,
                                                    size_t height, struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_host_free_async_ptsz(void* block, struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_managed_free_async_ptsz(void* block, struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_copy_to_device_ptsz(void* to, const void* from, size_t bytes,
                                                struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_copy_to_host_ptsz(void* to, const void* from, size_t bytes,
                                              struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_copy_batch_to_device_ptsz(const warmpool_copy* pieces, size_t count,
                                                      struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_copy_batch_to_host_ptsz(const warmpool_copy* pieces, size_t count,
                                                    struct CUstream_st* stream);
WARMPOOL_C_API int warmpool_warm_up_thread_ptsz(struct CUstream_st* stream);

#if WARMPOOL_PER_THREAD_DEFAULT_STREAM
#define warmpool_malloc_pitch_async warmpool_malloc_pitch_async_ptsz
#define warmpool_host_free_async warmpool_host_free_async_ptsz
#define warmpool_managed_free_async warmpool_managed_free_async_ptsz
#define warmpool_copy_to_device warmpool_copy_to_device_ptsz
#define warmpool_copy_to_host warmpool_copy_to_host_ptsz
#define warmpool_copy_batch_to_device warmpool_copy_batch_to_device_ptsz
#define warmpool_copy_batch_to_host warmpool_copy_batch_to_host_ptsz
#define warmpool_warm_up_thread warmpool_warm_up_thread_ptsz
#define warmpool_share_graph_memory warmpool_share_graph_memory_ptsz
#define warmpool_malloc_async warmpool_malloc_async_ptsz
#define warmpool_free_async warmpool_free_async_ptsz
#define warmpool_malloc_aligned_async warmpool_malloc_aligned_async_ptsz
#define warmpool_try_malloc_async warmpool_try_malloc_async_ptsz
#define warmpool_record_use warmpool_record_use_ptsz
#endif

#ifdef __cplusplus
}
#endif

#endif
