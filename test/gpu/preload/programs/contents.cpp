// What blocks hold: after copies from and to pageable memory, and when they are new.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "kernels.hpp"
#include "program.hpp"

namespace warmpool::gpu {
namespace {

// The offsets leave both sides unaligned. A null stream stands for the synchronous call.
void copy_both_ways(std::size_t bytes, cudaStream_t stream, bool name_direction) {
  const auto copy = [&](void* to, const void* from, cudaMemcpyKind kind) {
    if (!name_direction) kind = cudaMemcpyDefault;
    CUDA_OK(stream != nullptr ? cudaMemcpyAsync(to, from, bytes, kind, stream)
                              : cudaMemcpy(to, from, bytes, kind));
  };
  std::vector<unsigned> words(bytes / sizeof(unsigned) + 8);
  const std::size_t room = words.size() * sizeof(unsigned);
  char* const host = reinterpret_cast<char*>(words.data());
  char* const device = device_block(room);
  const std::string what = std::to_string(bytes) + (stream != nullptr ? " on a stream" : "") +
                           (name_direction ? "" : " by default");

  // The copy must follow this work, and may not read its source once it has returned.
  std::iota(words.begin(), words.end(), 7U);
  delay(5, stream);
  fill(device, room, 1, stream);
  copy(device + 3, host + 5, cudaMemcpyHostToDevice);
  std::memset(host, 0, room);
  CUDA_OK(cudaDeviceSynchronize());
  say(what + " to the device", hash_on_device(device, room));

  delay(5, stream);
  fill(device, room, 2, stream);
  copy(host + 1, device + 6, cudaMemcpyDeviceToHost);
  if (stream != nullptr) CUDA_OK(cudaStreamSynchronize(stream));
  say(what + " to the host", hash_of(host, room));
  CUDA_OK(cudaFree(device));
}

void pageable_copies(const Arguments& /*arguments*/) {
  load_kernels();
  copy_until_staging_repays();
  const OwnedStream stream = make_stream();
  for (const std::size_t bytes : {1000UL, 2 * kMiB, 21 * kMiB + 13}) {
    for (const bool name_direction : {true, false}) {
      copy_both_ways(bytes, nullptr, name_direction);
      copy_both_ways(bytes, stream.get(), name_direction);
    }
  }
}

// The driver promises no zeros, so only a run with the setting can be held to them.
void reused_blocks(const Arguments& /*arguments*/) {
  const bool promised = std::getenv("WARMPOOL_ZERO") != nullptr;
  for (const std::size_t bytes : {1000UL, 10 * kMiB}) {
    const std::vector<char> zeros(bytes);
    for (int round = 0; round < 3; ++round) {
      char* const device = device_block(bytes);
      char* const pinned = pinned_block(bytes);
      const bool device_is_zero = hash_on_device(device, bytes) == hash_of(zeros.data(), bytes);
      const bool pinned_is_zero = std::equal(zeros.begin(), zeros.end(), pinned);
      require(!promised || device_is_zero, "a device block is zero");
      require(!promised || pinned_is_zero, "a pinned block is zero");
      fill(device, bytes, 1);
      CUDA_OK(cudaMemcpy(pinned, device, bytes, cudaMemcpyDeviceToHost));
      say("written", hash_of(pinned, bytes));
      CUDA_OK(cudaFree(device));
      CUDA_OK(cudaFreeHost(pinned));
    }
  }
}

// The buffer grows a little each round, and has advice on a part of it when it is freed.
void advised_blocks() {
  for (std::size_t bytes = 5 * kMiB + 100; bytes < 5 * kMiB + 20'000; bytes += 5000) {
    char* block = nullptr;
    CUDA_OK(cudaMallocManaged(reinterpret_cast<void**>(&block), bytes));
    const auto say_advice = [&] {
      unsigned value = 0;
      CUDA_OK(cudaMemRangeGetAttribute(&value, sizeof value, cudaMemRangeAttributeReadMostly,
                                       block + kMiB, kMiB));
      say("read mostly", value);
    };
    say_advice();
#if CUDART_VERSION >= 13000
    SHOW(cudaMemAdvise(block + kMiB, kMiB, cudaMemAdviseSetReadMostly,
                       {cudaMemLocationTypeDevice, 0}));
#else
    SHOW(cudaMemAdvise(block + kMiB, kMiB, cudaMemAdviseSetReadMostly, 0));
#endif
    say_advice();
    CUDA_OK(cudaFree(block));
  }
}

void managed_blocks(const Arguments& /*arguments*/) {
  load_kernels();
  advised_blocks();  // First, since an attachment too makes the preload clear advice.
  const OwnedStream stream = make_stream();
  for (const std::size_t bytes : {1000UL, 10 * kMiB - 4}) {
    for (unsigned round = 0; round < 3; ++round) {
      char* block = nullptr;
      CUDA_OK(cudaMallocManaged(reinterpret_cast<void**>(&block), bytes));
      std::memset(block, 1, bytes);
      SHOW(cudaStreamAttachMemAsync(stream.get(), block, bytes));
      delay(5, stream.get());
      fill(block, bytes / 2, round, stream.get());
      CUDA_OK(cudaStreamSynchronize(stream.get()));
      say("shared", hash_of(block, bytes));
      delay(5, stream.get());
      fill(block, bytes, 9, stream.get());
      SHOW(cudaFreeAsync(block, stream.get()));
      SHOW(cudaFreeHost(block));
      SHOW(cudaFree(block + 8));
      SHOW(cudaFree(block));
      SHOW(cudaStreamQuery(stream.get()));
    }
  }
}

const Program kContentPrograms[] = {{"managed-blocks", managed_blocks},
                                    {"pageable-copies", pageable_copies},
                                    {"reused-blocks", reused_blocks}};

}  // namespace
}  // namespace warmpool::gpu
