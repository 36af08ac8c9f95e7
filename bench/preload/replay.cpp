// Replays a trace with cuMemAlloc and cuMemFree, and prints the most device memory that the last
// pass held. It uses only the driver's API, so it runs on the simulated driver too.
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "formats/trace/trace.hpp"

namespace {

using warmpool::RecordedEvent;
using warmpool::Recording;

void check(CUresult result) {
  if (result != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(result));
}

template <typename Function>
Function* find(const char* library, const char* name, decltype(dlsym)* look_up = dlsym) {
  void* const handle = dlopen(library, RTLD_NOW);
  void* const symbol = handle != nullptr ? look_up(handle, name) : nullptr;
  if (symbol == nullptr) throw std::runtime_error(std::string("no ") + name + " in " + library);
  return reinterpret_cast<Function*>(symbol);
}

class Device {
 public:
  Device() {
    CUcontext context = nullptr;
    check(find<decltype(cuInit)>(kDriver, "cuInit")(0));
    check(
        find<decltype(cuDevicePrimaryCtxRetain)>(kDriver, "cuDevicePrimaryCtxRetain")(&context, 0));
    check(find<decltype(cuCtxSetCurrent)>(kDriver, "cuCtxSetCurrent")(context));
    used_at_start_ = used_bytes();
  }

  [[nodiscard]] CUdeviceptr allocate(std::size_t bytes) const {
    CUdeviceptr block = 0;
    check(allocate_(&block, bytes));
    return block;
  }

  void free(CUdeviceptr block) const { check(free_(block)); }

  [[nodiscard]] std::size_t used_bytes() const {
    std::size_t unused = 0;
    std::size_t total = 0;
    check(get_info_(&unused, &total));
    return total - unused - std::min(used_at_start_, total - unused);
  }

 private:
  static constexpr const char* kDriver = "libcuda.so.1";

  decltype(cuMemAlloc)* allocate_ = find<decltype(cuMemAlloc)>(kDriver, "cuMemAlloc_v2");
  decltype(cuMemFree)* free_ = find<decltype(cuMemFree)>(kDriver, "cuMemFree_v2");
  // By glibc's own dlsym, since the preload's hook would count cached bytes as free.
  decltype(cuMemGetInfo)* get_info_ = find<decltype(cuMemGetInfo)>(
      kDriver, "cuMemGetInfo_v2", find<decltype(dlsym)>("libdl.so.2", "dlsym"));
  std::size_t used_at_start_ = 0;
};

// Returns the peak if asked to weigh, which takes a GPU longer than the pass itself.
std::size_t play(const Recording& trace, const Device& device, bool weigh) {
  std::vector<CUdeviceptr> blocks(trace.blocks);
  std::size_t peak = 0;
  bool may_have_grown = false;
  const auto release = [&](CUdeviceptr& block) {
    if (block == 0) return;
    if (std::exchange(may_have_grown, false)) peak = std::max(peak, device.used_bytes());
    device.free(std::exchange(block, 0));
  };
  for (const RecordedEvent& event : trace.events) {
    if (event.op == RecordedEvent::Op::free) {
      release(blocks[event.block]);
    } else if (event.op == RecordedEvent::Op::allocate && event.bytes != 0) {
      blocks[event.block] = device.allocate(event.bytes);
      may_have_grown = weigh;
    }
  }
  for (CUdeviceptr& block : blocks) release(block);
  return peak;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: bench-preload-replay TRACE PASSES");
  const Recording trace = warmpool::read_recording(argv[1]);
  const Device device;
  for (int pass = std::stoi(argv[2]); pass > 1; --pass) play(trace, device, false);
  std::printf("{\"peak_reserved_bytes\": %zu, \"peak_live_bytes\": %zu}\n",
              play(trace, device, true), trace.peak_live_bytes);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
