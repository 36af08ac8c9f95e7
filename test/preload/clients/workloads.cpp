// workloads NAME KIND [ANYTHING...]: makes the named pattern of calls, with device, pinned or
// managed memory.
#include <cuda.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <thread>
#include <vector>

#include "base/units.hpp"
#include "expect.h"
#include "sim/control.hpp"

namespace {

namespace sim = warmpool::sim;
using std::chrono::milliseconds;
using warmpool::Bytes;
using warmpool::kKiB;
using warmpool::kMiB;

std::string_view kind;

CUdeviceptr allocate(Bytes bytes) {
  CUdeviceptr block = 0;
  if (kind == "pinned") {
    void* pointer = nullptr;
    EXPECT_OK(cuMemAllocHost(&pointer, bytes));
    return reinterpret_cast<CUdeviceptr>(pointer);
  }
  EXPECT_OK(kind == "managed" ? cuMemAllocManaged(&block, bytes, CU_MEM_ATTACH_GLOBAL)
                              : cuMemAlloc(&block, bytes));
  return block;
}

void release(CUdeviceptr block) {
  EXPECT_OK(kind == "pinned" ? cuMemFreeHost(reinterpret_cast<void*>(block)) : cuMemFree(block));
}

void use_once(Bytes bytes) { release(allocate(bytes)); }

void start_context() {
  CUcontext context = nullptr;
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_OK(cuCtxSetCurrent(context));
}

void slow_down(const char* call, int time) {
  sim::on_call(call, [=] { std::this_thread::sleep_for(milliseconds(time)); });
}

CUstream new_stream() {
  CUstream stream = nullptr;
  EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

void launch(CUstream stream) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  EXPECT_OK(cuModuleLoadData(&module, "code"));
  EXPECT_OK(cuModuleGetFunction(&kernel, module, "kernel"));
  EXPECT_OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
}

void steady() {
  for (int round = 0; round < 20; ++round) use_once(10 * kMiB);
}

// Each round is larger than the cache that a program starts with.
void large_and_small() {
  for (int round = 0; round < 6; ++round) {
    use_once(300 * kMiB);
    use_once(kMiB);
  }
}

void growing(Bytes from, Bytes to) {
  for (Bytes bytes = from; bytes < to; bytes += bytes / 16) use_once(bytes);
}

// No block is large enough for the next request.
void used_once() {
  for (Bytes bytes = 4 * kMiB; bytes <= 256 * kMiB; bytes *= 2) use_once(bytes);
}

// The sizes add up to far more than the pool's bound.
void past_the_bound() {
  for (int round = 0; round < 3; ++round) {
    for (Bytes bytes = 20 * kMiB; bytes < 200 * kMiB; bytes += bytes / 6) use_once(bytes);
  }
}

// Replaces one of 16 live blocks at a time, with sizes from 512 B to 64 MiB.
void mixed() {
  std::uint64_t state = 1;
  const auto below = [&](std::uint64_t bound) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % bound;
  };
  std::array<CUdeviceptr, 16> blocks{};
  for (int turn = 0; turn < 1000; ++turn) {
    CUdeviceptr& block = blocks.at(below(blocks.size()));
    if (block != 0) release(block);
    const Bytes least = Bytes{512} << below(17);
    block = allocate(least + below(least));
  }
}

void resets() {
  for (int round = 0; round < 3; ++round) {
    use_once(10 * kMiB);
    allocate(10 * kMiB);
    EXPECT_OK(cuDevicePrimaryCtxReset(0));
    start_context();
  }
}

void exported() {
  for (int round = 0; round < 3; ++round) {
    const CUdeviceptr block = allocate(10 * kMiB);
    CUipcMemHandle handle;
    EXPECT_OK(cuIpcGetMemHandle(&handle, block));
    release(block);
  }
}

void with_a_pause() {
  use_once(10 * kMiB);
  std::this_thread::sleep_for(milliseconds(200));
  use_once(10 * kMiB);
}

void slow_allocations() {
  slow_down("cuMemAlloc", 20);
  steady();
}

// The frees are slow, but nothing runs.
void slow_frees() {
  slow_down("cuMemFree", 5);
  slow_down("cuCtxSynchronize", 5);
  used_once();
}

void frees_behind_kernels() {
  CUstream stream = new_stream();
  for (int round = 0; round < 5; ++round) {
    const CUdeviceptr block = allocate(10 * kMiB);
    launch(stream);
    std::thread device([ticket = sim::hold(stream)] {
      for (int turn = 0; turn < 200 && sim::blocked_threads() == 0; ++turn)
        std::this_thread::sleep_for(milliseconds(1));
      std::this_thread::sleep_for(milliseconds(20));
      sim::release(ticket);
    });
    release(block);
    device.join();
  }
}

void free_beside_a_capture() {
  const CUdeviceptr block = allocate(kMiB);
  launch(new_stream());
  CUstream stream = new_stream();
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  release(block);
  CUgraph graph = nullptr;
  EXPECT_OK(cuStreamEndCapture(stream, &graph));
}

void copies(Bytes bytes, int count) {
  slow_down("cuMemcpyHtoD", 5);
  const std::vector<char> host(bytes);
  const CUdeviceptr block = allocate(bytes);
  for (int copy = 0; copy < count; ++copy) EXPECT_OK(cuMemcpyHtoD(block, host.data(), bytes));
}

void too_large() {
  constexpr Bytes kBytes = Bytes{500} << 30;
  CUdeviceptr block = 0;
  void* pointer = nullptr;
  EXPECT((kind == "pinned" ? cuMemAllocHost(&pointer, kBytes) : cuMemAlloc(&block, kBytes)) ==
         CUDA_ERROR_OUT_OF_MEMORY);
}

// Takes 1 GiB by cuMemAlloc, and 3 GiB more in the way that `kind` names, or says that it could
// not.
void four_gibibytes() {
  constexpr Bytes kBytes = 3072 * kMiB;
  CUdeviceptr block = 0;
  EXPECT_OK(cuMemAlloc(&block, 1024 * kMiB));
  CUmemGenericAllocationHandle page = 0;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  Bytes pitch = 0;
  CUarray array = nullptr;
  const CUDA_ARRAY3D_DESCRIPTOR shape{1024, 1024, 768, CU_AD_FORMAT_FLOAT, 1, 0};
  const std::map<std::string_view, std::function<CUresult()>> ways = {
      {"device", [&] { return cuMemAlloc(&block, kBytes); }},
      {"pitched", [&] { return cuMemAllocPitch(&block, &pitch, 4, kBytes / 512, 4); }},
      {"elsewhere",
       [&] {
         properties.location.id = 1;
         return cuMemCreate(&page, kBytes, &properties, 0);
       }},
      {"managed", [&] { return cuMemAllocManaged(&block, kBytes, CU_MEM_ATTACH_GLOBAL); }},
      {"ordered", [&] { return cuMemAllocAsync(&block, kBytes, CU_STREAM_LEGACY); }},
      {"virtual", [&] { return cuMemCreate(&page, kBytes, &properties, 0); }},
      {"array", [&] { return cuArray3DCreate(&array, &shape); }}};
  if (ways.at(kind)() != CUDA_SUCCESS) puts("refused");
}

// One block is freed in the wrong way first, and one allocation fails.
void mistakes() {
  const CUdeviceptr block = allocate(kMiB);
  EXPECT(cuMemFreeHost(reinterpret_cast<void*>(block)) != CUDA_SUCCESS);
  EXPECT_OK(cuMemFreeAsync(block, new_stream()));
  EXPECT(cuMemFree(block) != CUDA_SUCCESS);
  too_large();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, std::function<void()>> workloads = {
      {"steady", steady},
      {"slow-start", steady},
      {"large-and-small", large_and_small},
      {"growing", [] { growing(kMiB + kKiB, 60 * kMiB); }},
      {"growing-small", [] { growing(100 * kKiB, kMiB); }},
      {"used-once", used_once},
      {"past-the-bound", past_the_bound},
      {"mixed", mixed},
      {"resets", resets},
      {"exported", exported},
      {"pause", with_a_pause},
      {"slow-allocations", slow_allocations},
      {"slow-frees", slow_frees},
      {"frees-behind-kernels", frees_behind_kernels},
      {"free-beside-a-capture", free_beside_a_capture},
      {"tiny-copies", [] { copies(4 * kKiB, 20); }},
      {"few-copies", [] { copies(16 * kMiB, 2); }},
      {"large-copies", [] { copies(16 * kMiB, 20); }},
      {"too-large", too_large},
      {"four-gibibytes", four_gibibytes},
      {"mistakes", mistakes}};
  EXPECT(argc >= 3);
  kind = argv[2];
  EXPECT_OK(cuInit(0));
  if (argv[1] == std::string_view("slow-start")) slow_down("cuDevicePrimaryCtxRetain", 100);
  start_context();
  workloads.at(argv[1])();
  puts("done");
  return 0;
}
