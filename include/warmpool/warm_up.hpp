#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace warmpool {

/// So many blocks of one size, live at the same time.
struct Blocks {
  std::size_t bytes = 0;
  std::size_t count = 1;
};

/// A kernel to load. `warmpool::kernels` in <warmpool/kernels.hpp> makes these.
struct Kernel {
  const void* function = nullptr;
  /// Loads the kernel through the caller's own CUDA runtime, and returns a `cudaError_t`.
  int (*load)(const void* function) = nullptr;
};

/// What `Pool::warm_up` prepares, beside the context, events and the calling thread.
struct WarmUp {
  /// The pool grows until this much is free, beside the blocks listed below. The `whole` backing
  /// can reserve only listed blocks.
  std::size_t device_bytes = 0;
  std::size_t pinned_bytes = 0;
  std::vector<Blocks> device_blocks{};
  std::vector<Blocks> pinned_blocks{};
  /// How many streams `Pool::ready_stream` has ready.
  std::size_t streams = 0;
  /// Runs a copy each way, and starts the threads and the pinned memory of staged copies.
  bool copies = false;
  std::vector<Kernel> kernels{};
  /// Called once, with the pool's device current, to reach the kernels that cannot be named, such
  /// as cuFFT's and Thrust's. The memory that it needs stays reserved.
  std::function<void()> dummy_frame{};
  /// A file from `Pool::save_profile`, whose needs are met too. One that is missing, damaged or
  /// from another kind of device gives a warning, and is ignored.
  std::string profile{};
  /// A managed block serves only requests of about its own size, so there is no `managed_bytes`.
  std::vector<Blocks> managed_blocks{};
};

struct WarmUpStep {
  std::string name;
  std::chrono::nanoseconds took{};
};

struct WarmUpReport {
  /// The steps that ran, in order: "context", "streams", "device memory", "pinned memory",
  /// "managed memory", "profile", "events", "copies", "kernels", "dummy frame", "thread".
  std::vector<WarmUpStep> steps;
  std::chrono::nanoseconds total{};
  bool used_profile = false;
};

}  // namespace warmpool
