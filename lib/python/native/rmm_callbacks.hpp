// The two functions of RMM's CallbackMemoryResource.
#pragma once

#include <nanobind/nanobind.h>

namespace warmpool::python {

void bind_rmm_callbacks(nanobind::module_& module);

}  // namespace warmpool::python
