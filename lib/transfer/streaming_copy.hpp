#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace warmpool::transfer {

// Where the lines that a copy has read should stay. A program writes its buffer again two or three
// times as slowly while other cores' own caches hold it.
enum class SourceLines { in_this_core, in_shared_cache };

// As memcpy, but it writes past the processor's caches. The device reads memory about twice as fast
// as it reads lines that lie changed in the caches of several cores.
inline void copy_past_caches(std::byte* to, const std::byte* from, std::size_t bytes,
                             [[maybe_unused]] SourceLines lines) noexcept {
  std::size_t done = 0;
#ifdef __SSE2__
  constexpr std::size_t kLine = 64;
  constexpr std::size_t kWorthTheFence = 4096;
  if (bytes >= kWorthTheFence) {
    done = (0 - reinterpret_cast<std::uintptr_t>(to)) % kLine;
    std::memcpy(to, from, done);
    for (const std::size_t end = bytes - (bytes - done) % kLine; done < end; done += kLine) {
#pragma GCC unroll 4
      for (std::size_t at = 0; at < kLine; at += sizeof(__m128i)) {
        // NOLINTNEXTLINE(portability-simd-intrinsics)
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + done + at),
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done + at)));
      }
      // A processor that lacks this instruction treats it as one that does nothing.
      if (lines == SourceLines::in_shared_cache) asm volatile("cldemote %0" : : "m"(from[done]));
    }
    _mm_sfence();  // No later release orders such stores.
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace warmpool::transfer
