// Managed memory: a pair of calls, and a loop whose kernel uses the block.
#include <cudaTypedefs.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "harness/cell.hpp"
#include "harness/device.hpp"
#include "harness/pairs.hpp"
#include "harness/timing.hpp"
#include "harness/working_set.hpp"

namespace warmpool::bench {
namespace {

constexpr std::size_t kLoopBytes = 10 * kMiB;
constexpr std::size_t kLoopWords = kLoopBytes / sizeof(unsigned);
constexpr std::size_t kLoopSteps = 40;

// Adds one to each word. It is PTX so that the harness builds without nvcc.
constexpr const char* kIncrementSource = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry increment(.param .u64 words) {
  .reg .u32 %block, %size, %thread, %index, %word;
  .reg .u64 %base, %address;
  ld.param.u64 %base, [words];
  mov.u32 %block, %ctaid.x;
  mov.u32 %size, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %index, %block, %size, %thread;
  mad.wide.u32 %address, %index, 4, %base;
  ld.u32 %word, [%address];
  add.u32 %word, %word, 1;
  st.u32 [%address], %word;
  ret;
})";

class Increment {
 public:
  Increment() {
    CUmodule module = nullptr;
    require(driver_call<PFN_cuModuleLoadData_v2000>("cuModuleLoadData")(&module, kIncrementSource));
    require(driver_call<PFN_cuModuleGetFunction_v2000>("cuModuleGetFunction")(&kernel_, module,
                                                                              "increment"));
  }

  void run(void* words, cudaStream_t stream) const {
    constexpr unsigned kThreads = 1024;
    std::array<void*, 1> arguments{&words};
    require(launch_(kernel_, kLoopWords / kThreads, 1, 1, kThreads, 1, 1, 0, stream,
                    arguments.data(), nullptr));
    check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  }

 private:
  static void require(CUresult result) {
    if (result != CUDA_SUCCESS) throw std::runtime_error("cannot run the kernel on managed memory");
  }

  CUfunction kernel_ = nullptr;
  PFN_cuLaunchKernel_v4000 launch_ = driver_call<PFN_cuLaunchKernel_v4000>("cuLaunchKernel");
};

Figures loop(const Trial& trial, bool host_fills) {
  if (!trial.contender.make_managed) return {};
  const Increment increment;
  const auto allocator = trial.contender.make_managed();
  cudaStream_t stream = stream_at(0);
  const auto lane = allocator->lane(stream);
  const auto step = [&] {
    auto* const words = static_cast<unsigned*>(lane->allocate(kLoopBytes));
    if (host_fills) std::fill_n(words, kLoopWords, 1U);
    increment.run(words, stream);
    if (host_fills &&
        static_cast<std::size_t>(std::count(words, words + kLoopWords, 2U)) != kLoopWords)
      throw std::runtime_error("the kernel's result is wrong");
    lane->deallocate(words, kLoopBytes);
  };
  Figures figures = time_passes_of(kLoopSteps, [&](std::size_t steps) {
    return ns_per_step(steps, [&] {
      for (std::size_t n = 0; n < steps; ++n) step();
    });
  });
  add_peaks(figures, *allocator, kLoopBytes);
  return figures;
}

}  // namespace

void add_managed_cells(Cells& cells) {
  add_pair_cells(cells, "managed", &Contender::make_managed);
  cells.push_back({"managed-loop/kernel", [](const Trial& trial) { return loop(trial, false); }});
  cells.push_back(
      {"managed-loop/host-filled", [](const Trial& trial) { return loop(trial, true); }});
}

}  // namespace warmpool::bench
