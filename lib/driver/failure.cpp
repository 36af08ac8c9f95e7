// What the driver's error codes mean.
#include "base/failure.hpp"
#include "base/text.hpp"
#include "driver/driver.hpp"

namespace warmpool::driver {

bool is_kernel_fault(CUresult result) noexcept {
  // CUDA 12.0's headers lack these two.
  constexpr int kContained = 226;
  constexpr int kTensorMemoryLeak = 721;
  return result == kContained || result == kTensorMemoryLeak ||
         result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
         result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_MPS_CLIENT_TERMINATED ||
         result == CUDA_ERROR_EXTERNAL_DEVICE ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

std::string describe(CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (api().get_error_name(result, &name) != CUDA_SUCCESS ||
      api().get_error_string(result, &meaning) != CUDA_SUCCESS) {
    return formatted("CUDA error {}", static_cast<int>(result));
  }
  return formatted("{} ({})", name, meaning);
}

void throw_failure(CUresult result, const char* action) {
  if (process::cuda_is_gone()) process::throw_cuda_is_gone();
  std::string message = formatted("cannot {}: {}", action, describe(result));
  if (is_kernel_fault(result)) {
    message +=
        "\n  an earlier kernel faulted, and CUDA now fails every call; compute-sanitizer "
        "can find it";
  }
  fail(static_cast<Code>(result), message);
}

}  // namespace warmpool::driver
