/* The C interface, with results of type cudaError_t, so that its calls fit a program's check macro
 * in C++ too. It needs the CUDA runtime's headers, but not its library. The address of a function
 * keeps its type, and no call sets cudaGetLastError. */
#ifndef WARMPOOL_CUDA_ERRORS_H
#define WARMPOOL_CUDA_ERRORS_H

#include <cuda_runtime_api.h>

#include "warmpool/warmpool.h"

/* C converts an int by itself. */
#ifdef __cplusplus

inline cudaError_t warmpool_cuda_error(int code) { return static_cast<cudaError_t>(code); }

#define warmpool_malloc(...) warmpool_cuda_error(warmpool_malloc(__VA_ARGS__))
#define warmpool_free(...) warmpool_cuda_error(warmpool_free(__VA_ARGS__))
#define warmpool_malloc_pitch(...) warmpool_cuda_error(warmpool_malloc_pitch(__VA_ARGS__))
#define warmpool_host_alloc(...) warmpool_cuda_error(warmpool_host_alloc(__VA_ARGS__))
#define warmpool_host_free(...) warmpool_cuda_error(warmpool_host_free(__VA_ARGS__))
#define warmpool_try_host_alloc(...) warmpool_cuda_error(warmpool_try_host_alloc(__VA_ARGS__))
#define warmpool_managed_alloc(...) warmpool_cuda_error(warmpool_managed_alloc(__VA_ARGS__))
#define warmpool_managed_free(...) warmpool_cuda_error(warmpool_managed_free(__VA_ARGS__))
#define warmpool_warm_up(...) warmpool_cuda_error(warmpool_warm_up(__VA_ARGS__))
#define warmpool_warm_up_from_profile(...) \
  warmpool_cuda_error(warmpool_warm_up_from_profile(__VA_ARGS__))
#define warmpool_save_profile(...) warmpool_cuda_error(warmpool_save_profile(__VA_ARGS__))
#define warmpool_trim(...) warmpool_cuda_error(warmpool_trim(__VA_ARGS__))
#define warmpool_trim_to(...) warmpool_cuda_error(warmpool_trim_to(__VA_ARGS__))
#define warmpool_set_limit(...) warmpool_cuda_error(warmpool_set_limit(__VA_ARGS__))
#define warmpool_on_out_of_memory(...) warmpool_cuda_error(warmpool_on_out_of_memory(__VA_ARGS__))
#define warmpool_enable_peer_access(...) \
  warmpool_cuda_error(warmpool_enable_peer_access(__VA_ARGS__))
#define warmpool_export_block(...) warmpool_cuda_error(warmpool_export_block(__VA_ARGS__))
#define warmpool_import_block(...) warmpool_cuda_error(warmpool_import_block(__VA_ARGS__))
#define warmpool_close_imported_block(...) \
  warmpool_cuda_error(warmpool_close_imported_block(__VA_ARGS__))
#define warmpool_get_stat(...) warmpool_cuda_error(warmpool_get_stat(__VA_ARGS__))
#define warmpool_host_warm_up(...) warmpool_cuda_error(warmpool_host_warm_up(__VA_ARGS__))
#define warmpool_host_trim_to(...) warmpool_cuda_error(warmpool_host_trim_to(__VA_ARGS__))
#define warmpool_host_set_limit(...) warmpool_cuda_error(warmpool_host_set_limit(__VA_ARGS__))
#define warmpool_host_get_stat(...) warmpool_cuda_error(warmpool_host_get_stat(__VA_ARGS__))
#define warmpool_managed_trim_to(...) warmpool_cuda_error(warmpool_managed_trim_to(__VA_ARGS__))
#define warmpool_managed_set_limit(...) warmpool_cuda_error(warmpool_managed_set_limit(__VA_ARGS__))
#define warmpool_managed_get_stat(...) warmpool_cuda_error(warmpool_managed_get_stat(__VA_ARGS__))
#define warmpool_push_tag(...) warmpool_cuda_error(warmpool_push_tag(__VA_ARGS__))
#define warmpool_pop_tag(...) warmpool_cuda_error(warmpool_pop_tag(__VA_ARGS__))
#define warmpool_push_region(...) warmpool_cuda_error(warmpool_push_region(__VA_ARGS__))
#define warmpool_pop_region(...) warmpool_cuda_error(warmpool_pop_region(__VA_ARGS__))
#define warmpool_pause(...) warmpool_cuda_error(warmpool_pause(__VA_ARGS__))
#define warmpool_resume(...) warmpool_cuda_error(warmpool_resume(__VA_ARGS__))
#define warmpool_save_snapshot(...) warmpool_cuda_error(warmpool_save_snapshot(__VA_ARGS__))

/* In files with a per-thread default stream, the plain names already stand for these. */
#if WARMPOOL_PER_THREAD_DEFAULT_STREAM
#define warmpool_malloc_async_ptsz(...) warmpool_cuda_error(warmpool_malloc_async_ptsz(__VA_ARGS__))
#define warmpool_free_async_ptsz(...) warmpool_cuda_error(warmpool_free_async_ptsz(__VA_ARGS__))
#define warmpool_malloc_aligned_async_ptsz(...) \
  warmpool_cuda_error(warmpool_malloc_aligned_async_ptsz(__VA_ARGS__))
#define warmpool_try_malloc_async_ptsz(...) \
  warmpool_cuda_error(warmpool_try_malloc_async_ptsz(__VA_ARGS__))
#define warmpool_record_use_ptsz(...) warmpool_cuda_error(warmpool_record_use_ptsz(__VA_ARGS__))
#define warmpool_share_graph_memory_ptsz(...) \
  warmpool_cuda_error(warmpool_share_graph_memory_ptsz(__VA_ARGS__))
#define warmpool_malloc_pitch_async_ptsz(...) \
  warmpool_cuda_error(warmpool_malloc_pitch_async_ptsz(__VA_ARGS__))
#define warmpool_host_free_async_ptsz(...) \
  warmpool_cuda_error(warmpool_host_free_async_ptsz(__VA_ARGS__))
#define warmpool_managed_free_async_ptsz(...) \
  warmpool_cuda_error(warmpool_managed_free_async_ptsz(__VA_ARGS__))
#define warmpool_copy_to_device_ptsz(...) \
  warmpool_cuda_error(warmpool_copy_to_device_ptsz(__VA_ARGS__))
#define warmpool_copy_to_host_ptsz(...) warmpool_cuda_error(warmpool_copy_to_host_ptsz(__VA_ARGS__))
#define warmpool_copy_batch_to_device_ptsz(...) \
  warmpool_cuda_error(warmpool_copy_batch_to_device_ptsz(__VA_ARGS__))
#define warmpool_copy_batch_to_host_ptsz(...) \
  warmpool_cuda_error(warmpool_copy_batch_to_host_ptsz(__VA_ARGS__))
#define warmpool_warm_up_thread_ptsz(...) \
  warmpool_cuda_error(warmpool_warm_up_thread_ptsz(__VA_ARGS__))
#else
#define warmpool_malloc_async(...) warmpool_cuda_error(warmpool_malloc_async(__VA_ARGS__))
#define warmpool_free_async(...) warmpool_cuda_error(warmpool_free_async(__VA_ARGS__))
#define warmpool_malloc_aligned_async(...) \
  warmpool_cuda_error(warmpool_malloc_aligned_async(__VA_ARGS__))
#define warmpool_try_malloc_async(...) warmpool_cuda_error(warmpool_try_malloc_async(__VA_ARGS__))
#define warmpool_record_use(...) warmpool_cuda_error(warmpool_record_use(__VA_ARGS__))
#define warmpool_share_graph_memory(...) \
  warmpool_cuda_error(warmpool_share_graph_memory(__VA_ARGS__))
#define warmpool_malloc_pitch_async(...) \
  warmpool_cuda_error(warmpool_malloc_pitch_async(__VA_ARGS__))
#define warmpool_host_free_async(...) warmpool_cuda_error(warmpool_host_free_async(__VA_ARGS__))
#define warmpool_managed_free_async(...) \
  warmpool_cuda_error(warmpool_managed_free_async(__VA_ARGS__))
#define warmpool_copy_to_device(...) warmpool_cuda_error(warmpool_copy_to_device(__VA_ARGS__))
#define warmpool_copy_to_host(...) warmpool_cuda_error(warmpool_copy_to_host(__VA_ARGS__))
#define warmpool_copy_batch_to_device(...) \
  warmpool_cuda_error(warmpool_copy_batch_to_device(__VA_ARGS__))
#define warmpool_copy_batch_to_host(...) \
  warmpool_cuda_error(warmpool_copy_batch_to_host(__VA_ARGS__))
#define warmpool_warm_up_thread(...) warmpool_cuda_error(warmpool_warm_up_thread(__VA_ARGS__))
#endif

#endif
#endif
