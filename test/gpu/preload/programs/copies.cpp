// Copies of pageable memory: their shapes, their errors, and what they wait for.
#include <chrono>
#include <numeric>
#include <thread>

#include "kernels.hpp"
#include "program.hpp"

namespace warmpool::gpu {
namespace {

constexpr std::size_t kCopied = 24 * kMiB;

std::vector<unsigned> counting_words() {
  std::vector<unsigned> words(kCopied / sizeof(unsigned));
  std::iota(words.begin(), words.end(), 11U);
  return words;
}

void copy_a_box(char* device, std::size_t width, std::size_t rows, std::size_t layers) {
  std::vector<unsigned> host = counting_words();
  const std::size_t host_pitch = width + 7;
  const std::size_t device_pitch = width + 300;
  const std::string what = std::to_string(layers) + " layers of rows of " + std::to_string(width);
  const auto copy = [&](cudaPitchedPtr to, cudaPitchedPtr from, cudaMemcpyKind kind) {
    if (layers == 1) return cudaMemcpy2D(to.ptr, to.pitch, from.ptr, from.pitch, width, rows, kind);
    cudaMemcpy3DParms box{};
    box.dstPtr = to;
    box.dstPos = {3, 1, 1};
    box.srcPtr = from;
    box.extent = {width, rows, layers};
    box.kind = kind;
    return cudaMemcpy3D(&box);
  };
  const cudaPitchedPtr on_host{host.data(), host_pitch, host_pitch, rows + 1};
  const cudaPitchedPtr on_device{device, device_pitch, device_pitch, rows + 2};
  fill(device, kCopied, 1);
  CUDA_OK(copy(on_device, on_host, cudaMemcpyHostToDevice));
  say(what + " to the device", hash_on_device(device, kCopied));
  fill(device, kCopied, 2);
  CUDA_OK(copy(on_host, on_device, cudaMemcpyDefault));
  say(what + " to the host", hash_of(host.data(), kCopied));
}

void pitched_copies(const Arguments& /*arguments*/) {
  load_kernels();
  copy_until_staging_repays();
  void* ordered = nullptr;
  CUDA_OK(cudaMallocAsync(&ordered, kCopied, nullptr));
  for (char* const device : {device_block(kCopied), static_cast<char*>(ordered)}) {
    copy_a_box(device, 200, 25000, 1);
    copy_a_box(device, 513, 12000, 1);
    copy_a_box(device, 7681, 2500, 1);
    copy_a_box(device, 3 * kMiB + 1, 3, 1);
    copy_a_box(device, 2001, 300, 9);
    std::vector<unsigned> host = counting_words();
    SHOW(cudaMemcpy2D(device, kMiB, host.data(), kMiB - 1, kMiB, 8, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, nullptr, kCopied, cudaMemcpyHostToDevice));
  }
}

void write_late(void* word) {
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  *static_cast<unsigned*>(word) += 1000;
}

void copy_order(const Arguments& /*arguments*/) {
  load_kernels();
  copy_until_staging_repays();
  std::vector<unsigned> host = counting_words();
  char* const device = device_block(kCopied);
  const OwnedStream blocking = make_stream(cudaStreamDefault);

  for (cudaStream_t stream : {cudaStream_t{}, blocking.get()}) {
    CUDA_OK(cudaLaunchHostFunc(stream, write_late, host.data()));
    CUDA_OK(cudaMemcpy(device, host.data(), kCopied, cudaMemcpyHostToDevice));
    say("after a host function", hash_on_device(device, kCopied));
  }

  // Whether the driver waits for this kernel is its own choice, which the preload must not change.
  auto* const handshake = reinterpret_cast<Handshake*>(pinned_block(sizeof(Handshake)));
  for (const std::size_t bytes : {2 * kMiB, 4 * kMiB, kCopied}) {
    for (const bool to_device : {true, false}) {
      handshake->released = 0;
      handshake->seen = 0;
      wait_for_host(handshake, 500, nullptr);
      CUDA_OK(to_device
                  ? cudaMemcpyAsync(device, host.data(), bytes, cudaMemcpyDefault, blocking.get())
                  : cudaMemcpyAsync(host.data(), device, bytes, cudaMemcpyDefault, blocking.get()));
      handshake->released = 1;
      CUDA_OK(cudaDeviceSynchronize());
      say(std::to_string(bytes) + (to_device ? " to the device" : " to the host") +
              " returned before the kernel gave up",
          handshake->seen != 0);
    }
  }
}

const Program kCopyPrograms[] = {{"pitched-copies", pitched_copies}, {"copy-order", copy_order}};

}  // namespace
}  // namespace warmpool::gpu
