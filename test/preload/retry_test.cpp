// Every hook that only retries, each in front of a function that is out of memory until the cache
// gives way. The simulated driver lacks many of these calls.
#include <algorithm>
#include <string_view>

#include "preload/fake_service.hpp"
#include "preload/fixture.hpp"
#include "preload/hook/hook_list.hpp"
#include "preload/hook/hooks.hpp"
#include "preload/hook/signatures.hpp"

namespace warmpool::preload {
namespace {

class Retries : public PreloadFixture {
 protected:
  template <typename... Arguments>
  static void check(std::string_view symbol, CUresult (* /*signature*/)(Arguments...)) {
    SCOPED_TRACE(symbol);
    using Function = CUresult (*)(Arguments...);
    const Function own = [](Arguments... /*arguments*/) {
      ++calls;
      return answer;
    };
    const Hook& hook = *std::ranges::find(hooks(), symbol, &Hook::symbol);
    const auto hooked =
        reinterpret_cast<Function>(hook.of_proc_address.replace(reinterpret_cast<void*>(own)));
    const auto call = [&](CUresult first, bool has_cache) {
      calls = 0;
      answer = first;
      fake().make_room = [has_cache] {
        if (has_cache) answer = CUDA_SUCCESS;
        return has_cache;
      };
      const CUresult result = hooked(Arguments{}...);
      return std::pair(result, calls);
    };
    EXPECT_EQ(call(CUDA_ERROR_OUT_OF_MEMORY, true), std::pair(CUDA_SUCCESS, 2));
    EXPECT_EQ(call(CUDA_ERROR_OUT_OF_MEMORY, false), std::pair(CUDA_ERROR_OUT_OF_MEMORY, 2));
    EXPECT_EQ(call(CUDA_ERROR_INVALID_VALUE, true), std::pair(CUDA_ERROR_INVALID_VALUE, 1));
  }

  static inline int calls = 0;
  static inline CUresult answer = CUDA_SUCCESS;
};

// Without a limit, none of these looks at its arguments.
constexpr std::string_view kRetryingHandlers[] = {
    "retry",       "create_array",        "create_memory", "map_memory", "allocate_ordered",
    "create_pool", "add_allocation_node", "launch_graph"};

struct Row {
  std::string_view symbol;
  std::string_view handler;
  void (*check)(std::string_view symbol);
};

TEST_F(Retries, OnlyOutOfMemoryIsRetriedByEachOfTheirHooks) {
#define WARMPOOL_ROW(name, revision, twin, version, handler) \
  {#name #revision #twin, #handler,                          \
   [](std::string_view symbol) { check(symbol, PFN_##name##_v##version##twin{}); }},
  const std::initializer_list<Row> rows = {WARMPOOL_HOOKS(WARMPOOL_ROW)};
#undef WARMPOOL_ROW
  int checked = 0;
  for (const Row& row : rows) {
    if (std::ranges::count(kRetryingHandlers, row.handler) == 0 &&
        !row.handler.starts_with("count<"))
      continue;
    row.check(row.symbol);
    ++checked;
  }
  EXPECT_GE(checked, 57);
}

}  // namespace
}  // namespace warmpool::preload
