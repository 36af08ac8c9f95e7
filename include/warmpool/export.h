/* What the C and C++ headers share. */
#ifndef WARMPOOL_EXPORT_H
#define WARMPOOL_EXPORT_H

#define WARMPOOL_API __attribute__((visibility("default")))

/* Binds a call when the program loads, where the compiler can. Binding it lazily would cost its
 * first use several microseconds, which no warm-up could take away. */
#if __has_attribute(noplt)
#define WARMPOOL_HOT __attribute__((noplt))
#else
#define WARMPOOL_HOT
#endif

#define WARMPOOL_C_API WARMPOOL_API WARMPOOL_HOT

/* CUstream and cudaStream_t both point to this, so no CUDA header is needed. */
struct CUstream_st;

/* Whether stream 0 means the per-thread default stream in the file being compiled. */
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define WARMPOOL_PER_THREAD_DEFAULT_STREAM 1
#else
#define WARMPOOL_PER_THREAD_DEFAULT_STREAM 0
#endif

#endif
