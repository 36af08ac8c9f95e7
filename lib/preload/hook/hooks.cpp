// Makes the functions, the exported symbols and the table from the list.
#include "preload/hook/hooks.hpp"

#include <dlfcn.h>

#include "preload/handlers/handlers.hpp"
#include "preload/hook/hook_list.hpp"
#include "preload/hook/machine.hpp"
#include "preload/hook/real_driver.hpp"
#include "preload/report/waits.hpp"
#include "preload/routes/wrappers.hpp"

namespace warmpool::preload {
namespace {

// Resolves every hook at once. A look-up needs the dynamic loader's lock, which the program's later
// calls would not take without the preload.
void resolve_all(const RealDriver& driver) {
  for (const Hook& hook : hooks()) {
    if (void* function = driver.symbol(hook.symbol.data()))
      static_cast<void>(hook.of_symbol.replace(function));
  }
  dlerror();
}

// Finds the driver's function for a program that is linked to the symbol, and so never looked it up
// through the preload.
[[gnu::cold]] void* resolve(std::atomic<void*>& real) {
  if (const RealDriver* driver = find_driver()) resolve_all(*driver);
  return real.load(std::memory_order_acquire);
}

constexpr bool is_a_launch(std::string_view symbol) {
  return symbol.starts_with("cuLaunch") || symbol.starts_with("cuGraphLaunch");
}

enum class Way { symbol, proc_address };

template <typename Row, Way Taken, typename Function = typename Row::Function>
struct Entry;

template <typename Row, Way Taken, typename... Arguments>
struct Entry<Row, Taken, CUresult (*)(Arguments...)> {
  using Function = typename Row::Function;

  static inline constinit std::atomic<void*> real = nullptr;

  static CUresult call(Arguments... arguments) {
    void* address = real.load(std::memory_order_acquire);
    if (address == nullptr) [[unlikely]] {
      address = resolve(real);
      if (address == nullptr) return CUDA_ERROR_NOT_INITIALIZED;
    }
    const auto function = reinterpret_cast<Function>(address);
    if (mode() == Mode::off) [[unlikely]] {
      return function(arguments...);
    }
    const CUresult result = Row::handle(Real<Function>{function, Row::kPerThread}, arguments...);
    if constexpr (is_a_launch(Row::kSymbol)) waits::note_launch();
    return result;
  }

  // The exported symbol jumps here, so the return address is in the code that is linked to it.
  static CUresult call_linked(Arguments... arguments) {
    void* const wrapper = wrapper_for(__builtin_return_address(0), Row::kIndex);
    return (wrapper != nullptr ? reinterpret_cast<Function>(wrapper) : call)(arguments...);
  }

  static Replacement replacement() { return {reinterpret_cast<void*>(&call), &real}; }
};

#define WARMPOOL_ROW(name, revision, twin, version, handler)                    \
  struct Row##name##revision##twin {                                            \
    using Function = PFN_##name##_v##version##twin;                             \
    static constexpr const char* kSymbol = #name #revision #twin;               \
    static constexpr HookIndex kIndex = kIndexOf##name##revision##twin;         \
    static constexpr bool kPerThread = !std::string_view(#twin).empty();        \
    static CUresult handle(auto... arguments) { return handler(arguments...); } \
  };
WARMPOOL_HOOKS(WARMPOOL_ROW)  // NOLINT(readability-identifier-naming)
#undef WARMPOOL_ROW

template <typename Row>
Hook hook_of(const char* name, int version) {
  return {Row::kSymbol,
          name,
          version,
          Row::kPerThread,
          Entry<Row, Way::symbol>::replacement(),
          Entry<Row, Way::proc_address>::replacement()};
}

}  // namespace

// A template cannot have a C name, and a plain function would need its parameters spelt out. So
// the exported symbol is one jump.
#define WARMPOOL_EXPORT(name, revision, twin, version, handler)                        \
  extern "C" [[gnu::used]] constinit const auto warmpool_hook_##name##revision##twin = \
      &Entry<Row##name##revision##twin, Way::symbol>::call_linked;                     \
  WARMPOOL_ASM_FUNCTION(#name #revision #twin,                                         \
                        WARMPOOL_ASM_JUMP_THROUGH("warmpool_hook_" #name #revision #twin))
WARMPOOL_HOOKS(WARMPOOL_EXPORT)
#undef WARMPOOL_EXPORT

std::span<const Hook> hooks() noexcept {
#define WARMPOOL_HOOK(name, revision, twin, version, handler) \
  hook_of<Row##name##revision##twin>(#name, version),
  static const Hook table[] = {WARMPOOL_HOOKS(WARMPOOL_HOOK)};
#undef WARMPOOL_HOOK
  return table;
}

const Hook* hook_named(std::string_view symbol) noexcept {
  if (!symbol.starts_with("cu")) return nullptr;
  for (const Hook& hook : hooks()) {
    if (hook.symbol == symbol) return &hook;
  }
  return nullptr;
}

void* unhooked(std::string_view symbol, void* found) noexcept {
  const Hook* hook = hook_named(symbol);
  if (hook == nullptr || found != hook->of_symbol.function) return found;
  return hook->of_symbol.real->load(std::memory_order_acquire);
}

bool is_ours(const void* function) noexcept {
  Dl_info theirs{};
  Dl_info ours{};
  return dladdr(function, &theirs) != 0 && dladdr(&current_mode, &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

}  // namespace warmpool::preload
