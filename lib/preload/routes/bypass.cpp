#include "preload/routes/bypass.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include "driver/unhooked.hpp"
#include "preload/captures.hpp"
#include "preload/hook/hooks.hpp"
#include "preload/mode.hpp"
#include "preload/report/output.hpp"
#include "preload/routes/loaded_object.hpp"
#include "preload/routes/ucx.hpp"
#include "preload/routes/wrappers.hpp"

namespace warmpool::preload::bypass {
namespace {

// Neither guards any data.
constinit std::atomic<bool> bound_deeply_before_the_driver = false;
constinit std::atomic<bool> table_names_hooks = false;

bool driver_comes_first(const RealDriver& driver) {
  return std::ranges::any_of(hooks(), [&](const Hook& hook) {
    void* const first = glibc_dlsym()(global_scope(), hook.symbol.data());
    return first != nullptr && first == glibc_dlsym()(driver.library, hook.symbol.data());
  });
}

// Only the preload's dlsym knows kUnhookedGetProcAddress. A build of the hooks with a sanitizer has
// no dlsym.
bool earlier_dlsym_skips_ours(const RealDriver& driver) {
  if (!is_ours(reinterpret_cast<void*>(&dlsym))) return false;
  const auto first = reinterpret_cast<Dlsym>(glibc_dlsym()(global_scope(), "dlsym"));
  return first(driver.library, driver::kUnhookedGetProcAddress) == nullptr;
}

// The pool cannot work on top of a library whose dlsym returns hooks of its own: HAMi, for one,
// gives one function for all versions of a call, and does not count a cuMemFreeAsync against a
// cuMemAlloc.
bool later_dlsym_has_its_own_hooks(const RealDriver& driver) {
  return std::ranges::any_of(hooks(), [&](const Hook& hook) {
    const char* const name = hook.symbol.data();
    return next_dlsym()(driver.library, name) != glibc_dlsym()(driver.library, name);
  });
}

// dlvsym can give a wrapper glibc's own dlsym, and through that the driver's functions without
// their hooks.
bool a_wrapper_can_skip_our_dlsym(const RealDriver& driver) {
  bool found = false;
  for_each_loaded_object([&](const LoadedObject& object) {
    found = found || (has_wrappers(object, &driver) && object.imports("dlvsym"));
  });
  return found;
}

// Points the driver's symbol table at the hooks. The loader adds the library's base to a symbol's
// value, so a value can lead into another library.
bool rewrite_table(const RealDriver& driver) {
  bool rewritten = true;
  for_each_loaded_object([&](const LoadedObject& object) {
    if (!driver.is(object)) return;
    for (const Hook& hook : hooks()) {
      LoadedObject::Symbol* symbol = object.definition(hook.symbol);
      if (symbol == nullptr) continue;
      void* const own = reinterpret_cast<void*>(object.base() + symbol->st_value);
      if (own == hook.of_symbol.function) continue;
      const auto replacement = reinterpret_cast<std::uintptr_t>(hook.of_symbol.replace(own));
      rewritten &= object.overwrite(symbol->st_value, replacement - object.base());
    }
  });
  return rewritten;
}

}  // namespace

const char* find(const RealDriver& driver) noexcept {
  if (driver_comes_first(driver)) return "libcuda.so.1 comes before the preload in LD_PRELOAD";
  if (earlier_dlsym_skips_ours(driver) || later_dlsym_has_its_own_hooks(driver)) {
    return "another library intercepts dlsym, and takes calls to the driver itself";
  }
  if (a_wrapper_can_skip_our_dlsym(driver)) {
    return "another library wraps the driver's calls, and may find the driver by dlvsym";
  }
  if (bound_deeply_before_the_driver) {
    return "a library was loaded with RTLD_DEEPBIND before the driver, and may call it directly";
  }
  if (ucx::redirects_linked_calls()) {
    return "UCX_MEM_CUDA_HOOK_MODE has \"reloc\", so UCX takes calls to the driver itself";
  }
  return nullptr;
}

bool lead_to_hooks() noexcept {
  const RealDriver* driver = find_driver();
  if (driver == nullptr) return false;
  if (!serving() || table_names_hooks) return true;
  if (rewrite_table(*driver)) {
    table_names_hooks = true;
    return true;
  }
  captures::expect_unseen_ones();
  if (stop_pooling()) {
    output::write(
        "warmpool: a library may call the driver directly, and the system forbids leading it to "
        "the preload\n  new allocations go to the driver\n");
  }
  return true;
}

void expect_deep_binding() noexcept {
  if (lead_to_hooks()) return;
  bound_deeply_before_the_driver = true;
  lead_to_hooks();  // Another thread may have found the driver just before the flag was set.
}

}  // namespace warmpool::preload::bypass
