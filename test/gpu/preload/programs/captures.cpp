// Allocation and freeing while a graph is captured.
#include <atomic>
#include <functional>
#include <future>

#include "kernels.hpp"
#include "program.hpp"

namespace warmpool::gpu {
namespace {

struct Setting {
  std::string name;
  cudaStreamCaptureMode mode;
  unsigned stream_flags;
};

std::vector<Setting> settings() {
  std::vector<Setting> all;
  for (const unsigned flags : std::initializer_list<unsigned>{cudaStreamNonBlocking, 0}) {
    const std::string stream = flags == cudaStreamNonBlocking ? ", non-blocking" : ", blocking";
    all.push_back({"global" + stream, cudaStreamCaptureModeGlobal, flags});
    all.push_back({"thread-local" + stream, cudaStreamCaptureModeThreadLocal, flags});
    all.push_back({"relaxed" + stream, cudaStreamCaptureModeRelaxed, flags});
  }
  return all;
}

// What became of `call`, and of a capture around it.
std::string during_capture(const Setting& setting, const std::function<std::string()>& call) {
  static char* const target = device_block(kKiB);
  const OwnedStream stream = make_stream(setting.stream_flags);
  cudaGraph_t graph = nullptr;
  CUDA_OK(cudaStreamBeginCapture(stream.get(), setting.mode));
  fill(target, kKiB, 1, stream.get());
  const std::string result = call();
  const cudaError_t ended = cudaStreamEndCapture(stream.get(), &graph);
  std::string text = result + "; the capture " + outcome(ended);
  if (ended == cudaSuccess) CUDA_OK(cudaGraphDestroy(graph));
  return text;
}

template <typename Allocate>
void try_pair(const std::string& what, const Setting& setting, std::launch where, Allocate allocate,
              cudaError_t (*release)(void*)) {
  const auto call = [&](auto action) {
    return during_capture(setting, [&] {
      return std::async(where,
                        [&] {
                          CUDA_OK(cudaSetDevice(0));
                          return outcome(action());
                        })
          .get();
    });
  };
  // So that the allocation could be a hit.
  void* block = nullptr;
  CUDA_OK(allocate(&block));
  CUDA_OK(release(block));
  cudaError_t result = cudaSuccess;
  say(what + " allocation", call([&] { return result = allocate(&block); }));
  if (result != cudaSuccess) CUDA_OK(allocate(&block));
  say(what + " free", call([&] { return result = release(block); }));
  if (result != cudaSuccess) show(what + " free afterwards", release(block));
}

void calls_during_captures(const Arguments& /*arguments*/) {
  load_kernels();
  for (const Setting& setting : settings()) {
    for (const std::launch where : {std::launch::deferred, std::launch::async}) {
      const std::string what =
          setting.name + (where == std::launch::async ? ", other thread, " : ", same thread, ");
      try_pair(
          what + "device", setting, where, [](void** block) { return cudaMalloc(block, kMiB); },
          cudaFree);
      try_pair(
          what + "pinned", setting, where, [](void** block) { return cudaMallocHost(block, kMiB); },
          cudaFreeHost);
    }
  }
}

// Allocates and frees in relaxed mode, as a library's thread does that must break no capture.
class Churner {
 public:
  ~Churner() { done_ = true; }

  void wait_for_a_whole_round() {
    const unsigned until = rounds_ + 2;
    while (rounds_ < until) {
      if (thread_.wait_for(std::chrono::microseconds(50)) == std::future_status::ready) {
        thread_.get();
      }
    }
  }

 private:
  void churn() {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    CUDA_OK(cudaThreadExchangeStreamCaptureMode(&mode));
    for (; !done_; ++rounds_) {
      // Sizes vary, so that the pool also grows and gives memory back.
      CUDA_OK(cudaFree(device_block((1 + rounds_ * 37 % 128) * kMiB)));
      CUDA_OK(cudaFreeHost(pinned_block((1 + rounds_ % 16) * 4 * kKiB)));
    }
  }

  std::atomic<bool> done_ = false;
  std::atomic<unsigned> rounds_ = 0;
  std::future<void> thread_ = std::async(std::launch::async, [this] { churn(); });
};

void capture_beside_frees(const Arguments& /*arguments*/) {
  load_kernels();
  char* const block = device_block(kMiB);
  Churner churner;
  for (const Setting& setting : settings()) {
    const OwnedStream stream = make_stream(setting.stream_flags);
    std::uint64_t hash = 0;
    for (unsigned round = 0; round < 5; ++round) {
      const Executable executable = instantiate(capture(stream.get(), setting.mode, [&] {
        fill(block, kMiB, round, stream.get());
        churner.wait_for_a_whole_round();
        fill(block, kMiB / 2, round + 100, stream.get());
      }));
      CUDA_OK(cudaGraphLaunch(executable.get(), stream.get()));
      CUDA_OK(cudaStreamSynchronize(stream.get()));
      hash += hash_on_device(block, kMiB);
    }
    say(setting.name, hash);
  }
}

const Program kCapturePrograms[] = {{"calls-during-captures", calls_during_captures},
                                    {"capture-beside-frees", capture_beside_frees}};

}  // namespace
}  // namespace warmpool::gpu
