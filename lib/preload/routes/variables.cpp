#include "preload/routes/variables.hpp"

#include <algorithm>

#include "preload/hook/hooks.hpp"
#include "preload/routes/loaded_object.hpp"

namespace warmpool::preload {
namespace {

// Both are used only inside dl_iterate_phdr, which admits one thread at a time.
constinit unsigned long long loads_seen = 0;
constinit bool any_variable = false;

ElfW(Addr) variable_in(const LoadedObject& object, std::string_view name) {
  const LoadedObject::Symbol* symbol = object.definition(name);
  return symbol != nullptr && is_variable(*symbol) ? object.base() + symbol->st_value : 0;
}

bool is_in_the_preload(ElfW(Addr) address) {
  bool found = false;
  for_each_loaded_object([&](const LoadedObject& object) {
    found |= object.contains(&loads_seen) && object.contains(reinterpret_cast<void*>(address));
  });
  return found;
}

void rebind_variables_of(const LoadedObject& object) {
  for (const LoadedObject::Relocation& relocation : object.relocations()) {
    const LoadedObject::Symbol& symbol = object.symbol_of(relocation);
    const char* const name = object.name_of(symbol);
    if (!is_variable(symbol) || hook_named(name) == nullptr) continue;
    auto& slot = *reinterpret_cast<ElfW(Addr)*>(object.base() + relocation.r_offset);
    if (!is_in_the_preload(slot)) continue;
    ElfW(Addr) variable = variable_in(object, name);
    for_each_loaded_object([&](const LoadedObject& other) {
      if (variable == 0) variable = variable_in(other, name);
    });
    if (variable != 0) object.overwrite(slot, variable);
  }
}

template <typename Visit>
void for_each_of_the_newest(unsigned long long count, Visit visit) {
  unsigned long long left = 0;
  for_each_loaded_object([&](const LoadedObject& /*object*/) { ++left; });
  for_each_loaded_object([&](const LoadedObject& object) {
    if (left-- <= count) visit(object);
  });
}

int rebind_in_new_objects(dl_phdr_info* first, std::size_t /*size*/, void* /*data*/) {
  const unsigned long long count = first->dlpi_adds - loads_seen;
  loads_seen = first->dlpi_adds;
  if (count == 0 && !any_variable) return 1;
  for_each_of_the_newest(count, [](const LoadedObject& object) {
    any_variable = any_variable || std::ranges::any_of(hooks(), [&](const Hook& hook) {
                     return variable_in(object, hook.symbol) != 0;
                   });
  });
  // Every object is visited: one that another thread was still loading had not been bound at the
  // last call.
  if (any_variable) for_each_loaded_object(rebind_variables_of);
  return 1;
}

}  // namespace

void rebind_variables() noexcept { dl_iterate_phdr(rebind_in_new_objects, nullptr); }

}  // namespace warmpool::preload
