// Calls at the edges. Whatever the driver answers, the preload must answer too.
#include <climits>
#include <cstdint>

#include "kernels.hpp"
#include "program.hpp"

namespace warmpool::gpu {
namespace {

// Also says what the call left in its result, and frees it.
template <typename Allocate>
void try_allocation(const std::string& what, Allocate allocate, cudaError_t (*release)(void*)) {
  char untouched = 0;
  void* block = &untouched;
  const std::string result = outcome(allocate(&block));
  const bool given = block != nullptr && block != &untouched;
  say(what, result + (given ? ", a block" : block == nullptr ? ", null" : ", result untouched"));
  if (given) CUDA_OK(release(block));
}

void try_pitched(std::size_t width, std::size_t height) {
  const std::string what = "pitched " + std::to_string(width) + " x " + std::to_string(height);
  std::size_t pitch = 1;
  try_allocation(
      what, [&](void** block) { return cudaMallocPitch(block, &pitch, width, height); }, cudaFree);
  say(what + ", pitch", pitch);
}

void odd_sizes(const Arguments& /*arguments*/) {
  // None is a size that the host or the device might really try to provide.
  for (const std::size_t bytes : {std::size_t{0}, std::size_t{1}, std::size_t{1} << 56,
                                  SIZE_MAX / 2, SIZE_MAX - 2 * kMiB, SIZE_MAX - 511, SIZE_MAX}) {
    const std::string size = std::to_string(bytes);
    try_allocation(
        "cudaMalloc " + size, [&](void** block) { return cudaMalloc(block, bytes); }, cudaFree);
    try_allocation(
        "cudaMallocHost " + size, [&](void** block) { return cudaMallocHost(block, bytes); },
        cudaFreeHost);
  }
  for (const std::size_t width : {0UL, 1UL, 31UL, 511UL, 512UL, 513UL, 4097UL, kMiB + 1}) {
    for (const std::size_t height : {0UL, 1UL, 7UL}) try_pitched(width, height);
  }
  try_pitched(std::size_t{INT_MAX} + 1, 1);
  try_pitched(1024, std::size_t{1} << 54);
  try_pitched(SIZE_MAX, 1);

  cudaPitchedPtr volume{};
  SHOW(cudaMalloc3D(&volume, cudaExtent{700, 5, 3}));
  say("its pitch", volume.pitch);
  SHOW(cudaFree(volume.ptr));
  SHOW(cudaMalloc(nullptr, 512));
  SHOW(cudaHostAlloc(nullptr, 512, 0));
  for (const unsigned flags : {8U, 0x100U}) {
    try_allocation(
        "cudaHostAlloc with flags " + std::to_string(flags),
        [&](void** block) { return cudaHostAlloc(block, 512, flags); }, cudaFreeHost);
  }
}

// Each gets new blocks, so that one that the driver accepts does not change the rest.
void bad_frees_of(std::size_t bytes) {
  say("blocks of", bytes);
  SHOW(cudaFree(device_block(bytes) + 1));
  SHOW(cudaFree(device_block(bytes) + bytes / 2));
  SHOW(cudaFreeHost(pinned_block(bytes) + 1));
  SHOW(cudaFreeHost(pinned_block(bytes) + bytes / 2));
  SHOW(cudaFreeHost(device_block(bytes)));
  SHOW(cudaFree(pinned_block(bytes)));

  char* const device = device_block(bytes);
  char* const pinned = pinned_block(bytes);
  for (int time = 0; time < 2; ++time) {
    SHOW(cudaFree(device));
    SHOW(cudaFreeHost(pinned));
  }
  const char* const first = device_block(bytes);
  say("the next two blocks differ", first != device_block(bytes));
}

void bad_frees(const Arguments& /*arguments*/) {
  std::vector<char> pageable(kMiB);
  SHOW(cudaFree(nullptr));
  SHOW(cudaFreeHost(nullptr));
  for (const std::size_t bytes : {kKiB, 10 * kMiB}) bad_frees_of(bytes);
  SHOW(cudaFree(pageable.data()));
  SHOW(cudaFreeHost(pageable.data()));

  void* block = nullptr;
  CUDA_OK(cudaMallocManaged(&block, kMiB));
  show("cudaFree of managed memory", cudaFree(block));
  CUDA_OK(cudaMallocAsync(&block, kMiB, nullptr));
  show("cudaFree of stream-ordered memory", cudaFree(block));
}

void registration(const Arguments& /*arguments*/) {
  for (const std::size_t bytes : {8 * kKiB, 10 * kMiB}) {
    say("blocks of", bytes);
    SHOW(cudaHostRegister(pinned_block(bytes), bytes, cudaHostRegisterDefault));
    SHOW(cudaHostRegister(pinned_block(bytes) + 4 * kKiB, 4 * kKiB, cudaHostRegisterDefault));
    SHOW(cudaHostUnregister(device_block(bytes)));
    SHOW(cudaHostUnregister(pinned_block(bytes) + 4 * kKiB));
    char* const pinned = pinned_block(bytes);
    SHOW(cudaHostUnregister(pinned));
    SHOW(cudaFreeHost(pinned));
  }
  std::vector<char> own(kMiB);
  SHOW(cudaHostRegister(own.data(), kMiB, cudaHostRegisterDefault));
  SHOW(cudaHostRegister(own.data(), kMiB, cudaHostRegisterDefault));
  SHOW(cudaFreeHost(own.data()));
  SHOW(cudaHostUnregister(own.data()));
  SHOW(cudaHostUnregister(own.data()));
}

void ordered_frees(const Arguments& /*arguments*/) {
  load_kernels();
  const OwnedStream owned = make_stream();
  cudaStream_t stream = owned.get();
  for (const std::size_t bytes : {kKiB, 10 * kMiB}) {
    say("blocks of", bytes);
    SHOW(cudaFreeAsync(nullptr, stream));
    SHOW(cudaFreeAsync(device_block(bytes), nullptr));
    SHOW(cudaFreeAsync(device_block(bytes), cudaStreamPerThread));

    char* const block = device_block(bytes);
    cudaGraph_t graph = nullptr;
    CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    fill(block, bytes, 1, stream);
    show("cudaFreeAsync on a capturing stream", cudaFreeAsync(block, stream));
    if (SHOW(cudaStreamEndCapture(stream, &graph))) CUDA_OK(cudaGraphDestroy(graph));
    show("cudaFreeAsync after that capture", cudaFreeAsync(block, stream));
    SHOW(cudaDeviceSynchronize());
    show("cudaFree after cudaFreeAsync", cudaFree(block));
  }
  // Last, since they are the likeliest to upset the driver itself.
  SHOW(cudaFreeAsync(device_block(kMiB) + 512, stream));
  SHOW(cudaFreeAsync(pinned_block(kMiB), stream));
  SHOW(cudaDeviceSynchronize());
}

// The argument says which call is the first to meet the fault.
void after_a_fault(const Arguments& arguments) {
  load_kernels();
  const OwnedStream stream = make_stream();
  std::vector<char> pageable(4 * kMiB);
  char* const device = device_block(4 * kMiB);
  char* const first = device_block(kMiB);
  char* const ordered = device_block(kMiB);
  char* const pinned = pinned_block(kMiB);
  CUDA_OK(cudaFree(device_block(kMiB)));
  CUDA_OK(cudaFreeHost(pinned_block(kMiB)));
  delay(50, stream.get());
  fault(stream.get());
  const cudaError_t result = arguments.at(0) == "free" ? cudaFree(first) : cudaDeviceSynchronize();
  show("the first call", result);

  void* block = nullptr;
  std::size_t size = 0;
  std::size_t total = 0;
  unsigned flags = 0;
  cudaPointerAttributes attributes{};
  cudaIpcMemHandle_t handle{};
  SHOW(cudaMalloc(&block, kMiB));
  SHOW(cudaMalloc(&block, 64 * kMiB));
  SHOW(cudaMallocPitch(&block, &size, kKiB, kKiB));
  SHOW(cudaMallocHost(&block, kMiB));
  SHOW(cudaMemGetInfo(&size, &total));
  SHOW(cudaHostGetFlags(&flags, pinned));
  SHOW(cudaPointerGetAttributes(&attributes, device));
  SHOW(cudaMemcpy(device, pageable.data(), pageable.size(), cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(pageable.data(), device, pageable.size(), cudaMemcpyDeviceToHost));
  SHOW(cudaIpcGetMemHandle(&handle, first));
  SHOW(cudaHostUnregister(pinned));
  SHOW(cudaFree(device + 512));
  SHOW(cudaFreeAsync(ordered, stream.get()));
  for (int time = 0; time < 2; ++time) {
    SHOW(cudaFree(device));
    SHOW(cudaFreeHost(pinned));
  }
}

const Program kErrorPrograms[] = {{"odd-sizes", odd_sizes},
                                  {"bad-frees", bad_frees},
                                  {"registration", registration},
                                  {"ordered-frees", ordered_frees},
                                  {"after-a-fault", after_a_fault}};

}  // namespace
}  // namespace warmpool::gpu
