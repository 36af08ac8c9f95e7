// Regions, and their pause and resume.
#pragma once

#include <nanobind/nanobind.h>

#include "api/regions.hpp"

namespace warmpool::python {

using owner::current_region;          // NOLINT(misc-unused-using-decls)
using owner::require_running_region;  // NOLINT(misc-unused-using-decls)

void define_regions(nanobind::module_& module);

}  // namespace warmpool::python
