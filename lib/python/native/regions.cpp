#include "python/native/regions.hpp"

#include <string>
#include <utility>

#include "python/native/gil.hpp"
#include "warmpool/region.hpp"

namespace warmpool::python {
namespace {

// The package keeps the stack of open regions, and only the innermost is entered.
thread_local constinit Region* users_region = nullptr;

std::string name_in(const nanobind::bytes& name) { return {name.c_str(), name.size()}; }

}  // namespace

void define_regions(nanobind::module_& module) {
  module.def("set_region", [](const nanobind::bytes& name) {
    delete std::exchange(users_region, nullptr);
    if (name.size() != 0) users_region = new Region(name_in(name));
  });
  module.def("pause", [](const nanobind::bytes& name, bool keep_contents) {
    const std::string text = name_in(name);
    const WithoutGil unlocked;
    warmpool::pause(text, keep_contents ? Contents::keep : Contents::drop);
  });
  module.def("resume", [](const nanobind::bytes& name) {
    const std::string text = name_in(name);
    const WithoutGil unlocked;
    warmpool::resume(text);
  });
}

}  // namespace warmpool::python
