// The pool's failures as PyTorch's exceptions.
#pragma once

#include <c10/util/Exception.h>

#include <string>

#include "bridge.hpp"

namespace warmpool::python {

[[noreturn]] inline void throw_out_of_memory(const std::string& reason) {
  // Libraries that look for a batch size recognise the error by its first words.
  C10_THROW_ERROR(OutOfMemoryError, "CUDA out of memory. " + reason);
}

inline void check_call(const Bridge& bridge, int code) {
  if (code == kOutOfMemory) throw_out_of_memory(bridge.last_error());
  TORCH_CHECK(code == 0, bridge.last_error());
}

}  // namespace warmpool::python
