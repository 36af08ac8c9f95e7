// One thread's frames, each with a new block of 10 MiB: allocate, a kernel, wait, free.
//   async        cudaMallocAsync, at the default release threshold
//   managed      cudaMallocManaged
//   managed-host the same, and the host fills the block first
#include <algorithm>
#include <string_view>

#include "preload/program.hpp"

namespace {

using program::check;

constexpr unsigned kWords = program::kFrameBytes / sizeof(unsigned);
constexpr unsigned kBlock = 256;

__device__ unsigned long long sum;

__global__ void advance(uint4* quads, unsigned frame, bool reads) {
  const unsigned index = blockIdx.x * kBlock + threadIdx.x;
  const unsigned word = frame + (reads ? quads[index].x : index);
  quads[index] = make_uint4(word, word, word, word);
  if (index == 1) sum += word;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view way = argc == 2 ? argv[1] : "";
  const bool async = way == "async";
  const bool host_fills = way == "managed-host";
  if (!async && !host_fills && way != "managed") return 2;
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  program::time_rounds(async        ? 2000
                       : host_fills ? 50
                                    : 200,
                       [&](unsigned frames) {
                         for (unsigned frame = 0; frame < frames; ++frame) {
                           unsigned* words = nullptr;
                           check(async ? cudaMallocAsync(&words, program::kFrameBytes, stream)
                                       : cudaMallocManaged(&words, program::kFrameBytes));
                           if (host_fills) std::fill_n(words, kWords, frame);
                           advance<<<kWords / 4 / kBlock, kBlock, 0, stream>>>(
                               reinterpret_cast<uint4*>(words), frame, host_fills);
                           if (async) check(cudaFreeAsync(words, stream));
                           check(cudaStreamSynchronize(stream));
                           if (!async) check(cudaFree(words));
                         }
                         unsigned long long output = 0;
                         check(cudaMemcpyFromSymbol(&output, sum, sizeof output));
                         return output;
                       });
}
