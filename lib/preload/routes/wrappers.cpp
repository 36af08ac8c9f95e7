#include "preload/routes/wrappers.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <new>

#include "preload/hook/hooks.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/routes/loaded_object.hpp"
#include "preload/routes/ucx.hpp"

namespace warmpool::preload {
namespace {

// The wrappers that one library's calls go to. They differ between libraries, since one loaded with
// RTLD_LOCAL also binds to its own dependencies.
struct Bindings {
  std::span<const char> code;
  std::array<void*, kHookCount> wrappers{};
  const Bindings* next = nullptr;
};

// A list that only grows. Stored with release, and loaded with acquire.
constinit std::atomic<const Bindings*> all_bindings = nullptr;

// The bindings outlast a dlclose, so the wrapper's library must too.
bool keep_if_function(const void* address, std::string_view name) {
  const char* path = nullptr;
  for_each_loaded_object([&](const LoadedObject& object) {
    const LoadedObject::Symbol* symbol =
        object.contains(address) ? object.definition(name) : nullptr;
    if (symbol != nullptr && !is_variable(*symbol)) path = object.path();
  });
  return path != nullptr && dlopen(path, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

// What the loader would have bound the library's call to, had it skipped the preload.
void* find_wrapper(const char* name, void* library, const RealDriver* driver) {
  void* found = glibc_dlsym()(RTLD_NEXT, name);
  // A wrapper that comes before the preload has had the call already, and may be the caller.
  if (found == nullptr && library != nullptr && is_ours(glibc_dlsym()(global_scope(), name))) {
    found = glibc_dlsym()(library, name);
  }
  if (found == nullptr || is_ours(found)) return nullptr;
  if (driver != nullptr && found == glibc_dlsym()(driver->library, name)) return nullptr;
  return keep_if_function(found, name) ? found : nullptr;
}

Bindings bind_library_at(const void* caller) {
  const RealDriver* driver = find_driver();
  Bindings bindings{
      .code = {static_cast<const char*>(caller), 1}};  // Generated code has no object.
  const char* path = nullptr;
  bool is_ucx = false;
  bool any_wrapper = false;
  for_each_loaded_object([&](const LoadedObject& object) {
    if (object.contains(caller)) {
      bindings.code = object.segment_around(caller);
      path = object.path();
      is_ucx = ucx::is_its_patcher(object);
    }
    any_wrapper = any_wrapper || has_wrappers(object, driver);
  });
  // UCX asks about a block from inside the pool's own cuMemFree, where a hook could deadlock.
  if (is_ucx && driver != nullptr) {
    std::ranges::transform(hooks(), bindings.wrappers.begin(),
                           [&](const Hook& hook) { return driver->symbol(hook.symbol.data()); });
    dlerror();
  } else if (any_wrapper) {
    void* const library = path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    std::ranges::transform(hooks(), bindings.wrappers.begin(), [&](const Hook& hook) {
      return find_wrapper(hook.symbol.data(), library, driver);
    });
    if (library != nullptr) dlclose(library);
    dlerror();
  }
  return bindings;
}

// Threads that race here add equal entries, which is harmless.
[[gnu::cold, gnu::noinline]] void* wrapper_for_first_call(const void* caller, std::size_t hook) {
  const Bindings bindings = bind_library_at(caller);
  if (auto* kept = new (std::nothrow) Bindings(bindings)) {
    while (!all_bindings.compare_exchange_weak(kept->next, kept)) {
    }
  }
  return bindings.wrappers[hook];
}

}  // namespace

bool has_wrappers(const LoadedObject& object, const RealDriver* driver) noexcept {
  if (object.contains(&all_bindings) || (driver != nullptr && driver->is(object))) return false;
  return std::ranges::any_of(hooks(), [&](const Hook& hook) {
    const LoadedObject::Symbol* symbol = object.definition(hook.symbol);
    return symbol != nullptr && !is_variable(*symbol);
  });
}

void* wrapper_for(const void* caller, std::size_t hook) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(caller);
  for (const Bindings* each = all_bindings.load(std::memory_order_acquire); each != nullptr;
       each = each->next) {
    if (address - reinterpret_cast<std::uintptr_t>(each->code.data()) < each->code.size()) {
      return each->wrappers[hook];
    }
  }
  return wrapper_for_first_call(caller, hook);
}

}  // namespace warmpool::preload
