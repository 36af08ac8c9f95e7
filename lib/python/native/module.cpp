// warmpool.lib._native, whose types are in ../warmpool/lib/_native.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "python/native/block.hpp"
#include "python/native/caller.hpp"
#include "python/native/cupy_allocator.hpp"
#include "python/native/gil.hpp"
#include "python/native/loans.hpp"
#include "python/native/regions.hpp"
#include "python/native/rmm_callbacks.hpp"
#include "python/native/torch_bridge.hpp"
#include "record/stat_names.hpp"
#include "warmpool/warmpool.h"

namespace warmpool::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;  // NOLINT(google-build-using-namespace)

using Device = std::optional<int>;

Pool& pool_on(Device device) { return device ? default_pool(*device) : default_pool(); }

std::string path_of(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) throw nb::value_error("a path has a null character");
  return text;
}

std::map<std::string, std::uint64_t> read_stats(Device device, bool pinned) {
  const Pool& pool = pool_on(device);
  const Stats stats = pinned ? pool.pinned_stats() : pool.stats();
  std::map<std::string, std::uint64_t> figures;
  for (const NamedStat& named : kNamedStats) figures.emplace(named.name, stats.*named.field);
  return figures;
}

std::size_t trim(Device device, bool pinned, std::size_t keep) {
  return pinned ? pool_on(device).trim_pinned(keep) : pool_on(device).trim(keep);
}

std::vector<std::pair<std::string, double>> warm_up(Device device, std::size_t device_bytes,
                                                    std::size_t pinned_bytes,
                                                    const nb::bytes& profile) {
  const WarmUp plan{
      .device_bytes = device_bytes, .pinned_bytes = pinned_bytes, .profile = path_of(profile)};
  const WithoutGil unlocked;
  std::vector<std::pair<std::string, double>> steps;
  for (const WarmUpStep& step : pool_on(device).warm_up(plan).steps) {
    steps.emplace_back(step.name, std::chrono::duration<double>(step.took).count());
  }
  return steps;
}

nb::bytes export_block(int device, std::uintptr_t address) {
  ExportedBlock exported{};
  {
    const WithoutGil unlocked;
    exported = default_pool(device).export_block(reinterpret_cast<void*>(address));
  }
  return nb::bytes(reinterpret_cast<const char*>(&exported), sizeof exported);
}

// Closing waits for the device, so `close` does it without the GIL.
void define_imports(nb::module_& module) {
  nb::class_<ImportedBlock>(module, "ImportedBlock")
      .def("__init__",
           [](ImportedBlock* self, const nb::bytes& bytes) {
             ExportedBlock exported{};
             if (bytes.size() != sizeof exported) throw nb::value_error("not an exported block");
             std::memcpy(static_cast<void*>(&exported), bytes.c_str(), sizeof exported);
             const WithoutGil unlocked;
             new (self) ImportedBlock(import_block(exported));
           })
      .def_prop_ro(
          "address",
          [](const ImportedBlock& self) { return reinterpret_cast<std::uintptr_t>(self.data()); })
      .def(
          "close", [](ImportedBlock& self) { self = {}; }, nb::call_guard<WithoutGil>());
}

// Messages quote the user's paths and settings, which need not be UTF-8.
void raise(const char* type, const char* message) {
  const nb::object text = nb::steal(
      PyUnicode_DecodeUTF8(message, static_cast<Py_ssize_t>(std::strlen(message)), "replace"));
  PyErr_SetObject(nb::module_::import_("warmpool._errors").attr(type).ptr(), text.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*user*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const OutOfMemory& error) {
    raise("OutOfMemoryError", error.what());
  } catch (const Error& error) {
    raise("Error", error.what());
  }
}

void define(nb::module_& module) {
  // Arrays that live until the exit are no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  // A DataLoader's workers are forked, and CuPy's own pinned memory reaches them.
  warmpool_host_share_with_children();
  const nb::call_guard<WithoutGil> may_wait;

  module.attr("version") = WARMPOOL_PYTHON_VERSION;
  module.attr("torch_bridge") = reinterpret_cast<std::uintptr_t>(&torch_bridge);
  module.def("start_calling_python", start_calling_python);
  module.def("stop_calling_python", stop_calling_python);
  module.def("set_tag", [](const nb::bytes& name) { set_users_tag({name.c_str(), name.size()}); });
  define_regions(module);
  module.def("stats", read_stats, "device"_a.none(), "pinned"_a, may_wait);
  module.def("trim", trim, "device"_a.none(), "pinned"_a, "keep"_a, may_wait);
  module.def("warm_up", warm_up, "device"_a.none(), "device_bytes"_a, "pinned_bytes"_a,
             "profile"_a);
  module.def(
      "is_backing_whole", [](int device) { return pool_on(device).backing() == Backing::whole; },
      may_wait);
  module.def("export_block", export_block);
  module.def("save_snapshot", [](const nb::bytes& path) {
    const std::string text = path_of(path);
    const WithoutGil unlocked;
    save_snapshot(text);
  });

  nb::class_<OwnedBlock>(module, "Block")
      .def(nb::init<std::string_view, std::size_t, Device, bool, std::optional<std::uintptr_t>,
                    nb::object, nb::object>(),
           "framework"_a, "size"_a, "device"_a.none(), "pinned"_a = false, "stream"_a = nb::none(),
           "stream_owner"_a = nb::none(), "current_stream"_a = nb::none())
      .def_prop_ro("address", &OwnedBlock::address);
  define_imports(module);
  bind_loans(module);
  bind_cupy_allocator(module);
  bind_rmm_callbacks(module);
}

}  // namespace
}  // namespace warmpool::python

NB_MODULE(_native, module) { warmpool::python::define(module); }
