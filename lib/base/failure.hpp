#pragma once

#include <string>

namespace warmpool {

// The cudaError_t numbers that the library gives of its own accord. The driver's codes have the
// same numbers as the runtime's, and are passed on.
enum class Code {
  invalid_value = 1,
  out_of_memory = 2,
  initialization = 3,
  unloading = 4,
  insufficient_driver = 35,
  invalid_device = 101,
  peer_access_unsupported = 217,
  operating_system = 304,
  context_destroyed = 709,
  not_supported = 801,
  capture_invalidated = 901,
  unknown = 999,
};

// Throws OutOfMemory for Code::out_of_memory, and Error for the others. The message gets the prefix
// "warmpool: ".
[[noreturn]] void fail(Code code, const std::string& message);

}  // namespace warmpool
