// dlsym, through which every CUDA runtime finds the driver, and dlopen and dlmopen, which say how a
// new library will find it. Each may run before any constructor, even a sanitizer's.
#include <dlfcn.h>

#include <atomic>
#include <string_view>

#include "driver/unhooked.hpp"
#include "preload/hook/hooks.hpp"
#include "preload/hook/machine.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/mode.hpp"
#include "preload/routes/bypass.hpp"
#include "preload/routes/loaded_object.hpp"
#include "preload/routes/ucx.hpp"
#include "preload/routes/variables.hpp"

namespace warmpool::preload {
namespace {

// Set by each dlopen. A dlsym of a name without a hook walks the loader's list only if this is set:
// a sanitizer that is starting cannot serve that walk, and a forked child may find the list locked.
// The flag guards no data.
constinit std::atomic<bool> may_have_new_objects = false;

[[gnu::constructor]] void rebind_variables_at_load() { rebind_variables(); }

void* drivers_own(const char* symbol) {
  const RealDriver* driver = find_driver();
  return driver != nullptr ? driver->symbol(symbol) : nullptr;
}

// The look-up whose result is returned comes last, so that dlerror reports on it.
void* look_up_hooked(void* handle, const char* symbol) {
  if (handle == RTLD_DEFAULT) handle = global_scope();
  void* const real = drivers_own(symbol);
  if (real == nullptr && is_ours(next_dlsym()(handle, symbol))) {
    // `volatile` prevents a tail call, after which RTLD_NEXT would search from our caller.
    void* volatile const next = next_dlsym()(RTLD_NEXT, symbol);
    return next;
  }
  void* const found = next_dlsym()(handle, symbol);
  if (found == nullptr || found != real || mode() == Mode::off) return found;
  return hook_named(symbol)->of_symbol.replace(real);
}

void* look_up_for_ucx(void* /*handle*/, const char* symbol) { return drivers_own(symbol); }

void* look_up_unhooked(void* handle, const char* /*name*/) {
  constexpr const char* kSymbol = "cuGetProcAddress_v2";
  return unhooked(kSymbol, next_dlsym()(handle, kSymbol));
}

bool is_ucx(const void* caller) {
  bool found = false;
  for_each_loaded_object([&](const LoadedObject& object) {
    found |= object.contains(caller) && ucx::is_its_patcher(object);
  });
  return found;
}

void before_loading(const char* path, int flags) {
  if ((flags & RTLD_NOLOAD) != 0) return;
  rebind_variables();
  may_have_new_objects = true;
  // Neither the executable nor the driver itself is a new caller of the driver.
  if (path == nullptr || is_named(path, "libcuda.so")) return;
  if ((flags & RTLD_DEEPBIND) != 0) bypass::expect_deep_binding();
}

void* next_loader_call(const char* name) {
  void* volatile const next = glibc_dlsym()(RTLD_NEXT, name);  // `volatile` prevents a tail call.
  return next;
}

}  // namespace

extern "C" [[gnu::used]] Dlsym warmpool_choose_dlsym(void* handle, const char* name,
                                                     void* /*unused*/, const void* caller) {
  if (name == nullptr) return next_dlsym();
  if (std::string_view(name) == driver::kUnhookedGetProcAddress) return look_up_unhooked;
  const bool hooked = hook_named(name) != nullptr;
  // The program enters a new library through dlsym, and the library fills its variables by dlsym.
  if (hooked || may_have_new_objects.exchange(false)) rebind_variables();
  if (!hooked) return next_dlsym();
  if (is_ucx(caller)) return look_up_for_ucx;
  if (handle != RTLD_NEXT) return look_up_hooked;
  bypass::lead_to_hooks();
  return next_dlsym();
}

extern "C" [[gnu::used]] void* warmpool_choose_dlopen(const char* path, int flags) {
  before_loading(path, flags);
  return next_loader_call("dlopen");
}

// Another namespace loads a driver of its own, which knows none of the base namespace's memory or
// streams.
extern "C" [[gnu::used]] void* warmpool_choose_dlmopen(Lmid_t space, const char* path, int flags) {
  if (space == LM_ID_BASE) before_loading(path, flags);
  return next_loader_call("dlmopen");
}

// glibc takes the scope of RTLD_NEXT and RTLD_DEFAULT, the search path and the namespace from its
// return address, so it must be reached by a jump. The symbols have no version, and so stand for
// all of glibc's.
WARMPOOL_ASM_FUNCTION("dlsym", WARMPOOL_ASM_JUMP_TO_CHOICE("warmpool_choose_dlsym"))
WARMPOOL_ASM_FUNCTION("dlopen", WARMPOOL_ASM_JUMP_TO_CHOICE("warmpool_choose_dlopen"))
WARMPOOL_ASM_FUNCTION("dlmopen", WARMPOOL_ASM_JUMP_TO_CHOICE("warmpool_choose_dlmopen"))

}  // namespace warmpool::preload
