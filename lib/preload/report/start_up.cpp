#include "preload/report/start_up.hpp"

#include <cudaTypedefs.h>

namespace warmpool::preload::start_up {
namespace {

// They guard no data.
constinit std::atomic<void*> real_init = nullptr;
constinit std::atomic<bool> init_was_seen = false;
constinit std::atomic<Clock::rep> in_init = 0;
constinit std::atomic<Clock::rep> in_contexts = 0;

CUresult init(unsigned flags) {
  const Clock::time_point start = Clock::now();
  const CUresult result = reinterpret_cast<PFN_cuInit_v2000>(real_init.load())(flags);
  in_init += (Clock::now() - start).count();
  init_was_seen = true;
  return result;
}

}  // namespace

void* timed_init(void* function) noexcept {
  if (!counts::are_kept()) return function;
  void* known = nullptr;
  const bool is_the_one = real_init.compare_exchange_strong(known, function) || known == function;
  return is_the_one ? reinterpret_cast<void*>(&init) : function;
}

void add_context_time(Clock::duration time) noexcept { in_contexts += time.count(); }

Times times() noexcept {
  return {init_was_seen ? std::optional(Clock::duration(in_init)) : std::nullopt,
          Clock::duration(in_contexts)};
}

void restart_in_child() noexcept {
  init_was_seen = false;
  in_init = 0;
  in_contexts = 0;
}

}  // namespace warmpool::preload::start_up
