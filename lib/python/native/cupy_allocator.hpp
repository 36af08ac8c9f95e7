// CuPy's device allocator. A small operation takes only a few microseconds, so an allocation runs
// no Python frame.
#pragma once

#include <nanobind/nanobind.h>

namespace warmpool::python {

void bind_cupy_allocator(nanobind::module_& module);

}  // namespace warmpool::python
