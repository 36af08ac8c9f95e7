// The table of hooks.
#pragma once

#include <atomic>
#include <span>
#include <string_view>

#include "preload/hook/hook_list.hpp"

namespace warmpool::preload {

// The driver may give different functions for a symbol and through cuGetProcAddress, so each way
// has a replacement of its own.
struct Replacement {
  void* function;
  std::atomic<void*>* real;  // Stored with release, and loaded with acquire by `function`.

  [[nodiscard]] void* replace(void* found) const {
    real->store(found, std::memory_order_release);
    return function;
  }
};

struct Hook {
  std::string_view symbol;  // "cuMemcpyHtoDAsync_v2_ptsz"
  std::string_view name;    // "cuMemcpyHtoDAsync"
  int version;
  bool per_thread;
  Replacement of_symbol;
  Replacement of_proc_address;
};

// Each hook's place in the table.
#define WARMPOOL_INDEX(name, revision, twin, version, handler) kIndexOf##name##revision##twin,
// NOLINTNEXTLINE(readability-identifier-naming)
enum HookIndex : std::size_t { WARMPOOL_HOOKS(WARMPOOL_INDEX) kHookCount };
#undef WARMPOOL_INDEX

// Usable before the library's constructors have run.
std::span<const Hook> hooks() noexcept;

// Null if that symbol has no hook.
const Hook* hook_named(std::string_view symbol) noexcept;

// Returns the driver's own function for `symbol`. `found` is the entry in the driver's symbol
// table, which may have been changed to the hook.
void* unhooked(std::string_view symbol, void* found) noexcept;

// Whether `function` lies in the preload.
bool is_ours(const void* function) noexcept;

}  // namespace warmpool::preload
