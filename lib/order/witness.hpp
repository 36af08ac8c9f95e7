#pragma once

#include <chrono>
#include <thread>

#include "driver/driver.hpp"
#include "driver/try_twice.hpp"

namespace warmpool {

// A moment's work on a stream of its own in the current context. A call that waits for the context
// cannot return before it has ended.
class Witness {
 public:
  Witness() noexcept {
    if (driver::api().stream_create(&stream_, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) return;
    queued_ = driver::api().launch_host_function(stream_, linger, nullptr) == CUDA_SUCCESS;
  }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness() {
    if (stream_ != nullptr)
      driver::try_twice([&] { return driver::api().stream_destroy(stream_); });
  }

  // CUDA_SUCCESS if the work has ended, and CUDA_ERROR_NOT_READY if it has not.
  [[nodiscard]] CUresult state() const noexcept {
    return queued_ ? driver::api().stream_query(stream_) : CUDA_ERROR_UNKNOWN;
  }

 private:
  // A free that does not wait takes a few microseconds.
  static void linger(void* /*unused*/) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  CUstream stream_ = nullptr;
  bool queued_ = false;
};

}  // namespace warmpool
