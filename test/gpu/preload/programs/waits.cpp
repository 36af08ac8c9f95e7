// Programs that count on a free's wait, or on there being none.
#include <cstring>
#include <future>
#include <thread>

#include "kernels.hpp"
#include "program.hpp"

namespace warmpool::gpu {
namespace {

constexpr unsigned kDelayMs = 60;

void frees_wait(const Arguments& /*arguments*/) {
  load_kernels();
  const OwnedStream stream = make_stream();
  char* const source = device_block(kMiB);
  char* const host = pinned_block(kMiB);
  // Twice each, since a pool's first free may wait for other reasons.
  for (unsigned round = 0; round < 4; ++round) {
    const bool pinned = round >= 2;
    char* const unrelated = pinned ? pinned_block(512) : device_block(512);
    delay(kDelayMs, stream.get());
    fill(source, kMiB, round + 1, stream.get());
    CUDA_OK(cudaMemcpyAsync(host, source, kMiB, cudaMemcpyDeviceToHost, stream.get()));
    CUDA_OK(pinned ? cudaFreeHost(unrelated) : cudaFree(unrelated));
    say(pinned ? "after cudaFreeHost" : "after cudaFree", hash_of(host, kMiB));
    CUDA_OK(cudaDeviceSynchronize());
  }
}

void blocks_in_flight(const Arguments& /*arguments*/) {
  load_kernels();
  const OwnedStream slow = make_stream();
  const OwnedStream quick = make_stream();
  for (const std::size_t bytes : {4 * kKiB, 4 * kKiB, 10 * kMiB, 10 * kMiB}) {
    char* const target = device_block(bytes);
    char* const source = pinned_block(bytes);
    std::memset(source, 1, bytes);
    delay(kDelayMs, slow.get());
    CUDA_OK(cudaMemcpyAsync(target, source, bytes, cudaMemcpyHostToDevice, slow.get()));
    CUDA_OK(cudaFreeHost(source));
    char* const next_source = pinned_block(bytes);
    std::memset(next_source, 2, bytes);
    CUDA_OK(cudaDeviceSynchronize());
    say("copied from a freed pinned block", hash_on_device(target, bytes));
    CUDA_OK(cudaFreeHost(next_source));

    delay(kDelayMs, slow.get());
    fill(target, bytes, 3, slow.get());
    CUDA_OK(cudaFree(target));
    char* const next_target = device_block(bytes);
    fill(next_target, bytes, 4, quick.get());
    CUDA_OK(cudaDeviceSynchronize());
    say("the next owner of a busy device block", hash_on_device(next_target, bytes));
    CUDA_OK(cudaFree(next_target));
  }
}

void kernel_waits_for_host(const Arguments& /*arguments*/) {
  load_kernels();
  const OwnedStream waiting = make_stream();
  const OwnedStream other = make_stream();
  auto* const handshake = reinterpret_cast<Handshake*>(pinned_block(sizeof(Handshake)));
  CUDA_OK(cudaFreeAsync(device_block(kMiB), other.get()));
  for (cudaStream_t stream : {other.get(), waiting.get()}) {
    CUDA_OK(cudaDeviceSynchronize());
    handshake->released = 0;
    handshake->seen = 0;
    wait_for_host(handshake, 4000, waiting.get());
    // No block fits the next request, so the cache passes its bound while the kernel waits.
    for (std::size_t bytes = 32 * kMiB; bytes < 200 * kMiB; bytes += bytes / 4) {
      CUDA_OK(cudaFreeAsync(device_block(bytes), stream));
    }
    handshake->released = 1;
    CUDA_OK(cudaDeviceSynchronize());
    say_at_least(stream == other.get() ? "released in time, with frees on another stream"
                                       : "released in time, with frees on its own stream",
                 handshake->seen != 0);
  }
}

// The preload holds up a capture beside a waiting free, which is right only if the driver does too.
void kernel_waits_for_capture(const Arguments& /*arguments*/) {
  load_kernels();
  const OwnedStream waiting = make_stream();
  const OwnedStream captured = make_stream();
  auto* const handshake = reinterpret_cast<Handshake*>(pinned_block(sizeof(Handshake)));
  char* const target = device_block(kMiB);
  char* const unrelated = device_block(kMiB);
  handshake->released = 0;
  handshake->seen = 0;
  wait_for_host(handshake, 1500, waiting.get());
  auto freeing = std::async(std::launch::async, [&] { CUDA_OK(cudaFree(unrelated)); });
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  capture(captured.get(), cudaStreamCaptureModeThreadLocal,
          [&] { fill(target, kMiB, 1, captured.get()); });
  handshake->released = 1;
  freeing.get();
  CUDA_OK(cudaDeviceSynchronize());
  say_at_least("released in time, after a capture beside a waiting free", handshake->seen != 0);
}

const Program kWaitPrograms[] = {{"frees-wait", frees_wait},
                                 {"blocks-in-flight", blocks_in_flight},
                                 {"kernel-waits-for-host", kernel_waits_for_host},
                                 {"kernel-waits-for-capture", kernel_waits_for_capture}};

}  // namespace
}  // namespace warmpool::gpu
