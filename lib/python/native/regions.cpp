#include "python/native/regions.hpp"

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "api/c/pushed.hpp"
#include "python/native/gil.hpp"
#include "warmpool/region.hpp"

namespace warmpool::python {
namespace {

struct EnteredRegion {
  EnteredRegion(std::uint64_t its_key, std::string its_name)
      : key(its_key), name(std::move(its_name)), region(name) {}

  std::uint64_t key;
  std::string name;
  Region region;
};

std::string name_in(const nanobind::bytes& name) { return {name.c_str(), name.size()}; }

std::uint64_t enter_pythons_region(const nanobind::bytes& name) {
  static constinit std::atomic<std::uint64_t> issued = 0;  // It guards no data.
  return pushed<EnteredRegion>().emplace_front(++issued, name_in(name)).key;
}

// Generators and tasks may end their regions in any order, so the later ones are entered again.
void leave_pythons_region(std::uint64_t key) {
  std::forward_list<EnteredRegion>& entered = pushed<EnteredRegion>();
  if (std::ranges::find(entered, key, &EnteredRegion::key) == entered.end()) {
    fail(Code::invalid_value,
         "cannot leave a region: another thread has entered it, and is still inside\n  do not "
         "yield inside a region if another thread may continue the generator");
  }
  std::forward_list<std::pair<std::uint64_t, std::string>> later;
  for (; entered.front().key != key; entered.pop_front())
    later.emplace_front(entered.front().key, entered.front().name);
  entered.pop_front();
  for (auto& each : later) entered.emplace_front(each.first, std::move(each.second));
}

}  // namespace

void define_regions(nanobind::module_& module) {
  module.def("enter_region", enter_pythons_region);
  module.def("leave_region", leave_pythons_region);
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
