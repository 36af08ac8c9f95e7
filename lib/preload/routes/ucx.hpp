// UCX follows allocations by patching the machine code of the functions that dlsym gives it. Its
// caches are right only if those are the driver's own, through which all memory comes and goes,
// the pool's too. So its libucm works beneath the pool, and gets no hook.
#pragma once

#include <cstdlib>
#include <cstring>

#include "preload/routes/loaded_object.hpp"

namespace warmpool::preload::ucx {

inline bool is_its_patcher(const LoadedObject& object) noexcept {
  return is_named(object.path(), "libucm");
}

// In the mode "reloc", which is not the default, UCX also binds the program's linked calls to its
// own functions, and those call the driver.
inline bool redirects_linked_calls() noexcept {
  const char* modes = std::getenv("UCX_MEM_CUDA_HOOK_MODE");  // NOLINT(concurrency-mt-unsafe)
  return modes != nullptr && strcasestr(modes, "reloc") != nullptr;
}

}  // namespace warmpool::preload::ucx
