#include "record/sampled_stack.hpp"

#include <unwind.h>

#include <array>

#include "base/process/phase.hpp"
#include "record/labels.hpp"
#include "record/stack_source.hpp"

namespace warmpool {
namespace {

constexpr std::size_t kMostFrames = 32;

// The choice is random, since counting bytes would keep picking the same call of a loop.
bool is_drawn(Bytes every, Bytes bytes) noexcept {
  [[gnu::tls_model("initial-exec")]] static thread_local constinit std::uint64_t state = 0;
  if (bytes >= every) return true;
  if (state == 0) state = reinterpret_cast<std::uintptr_t>(&state) * 0x9E3779B97F4A7C15;
  state = state * 6364136223846793005 + 1442695040888963407;
  return static_cast<double>(state >> 11) * 0x1p-53 * static_cast<double>(every) <
         static_cast<double>(bytes);
}

struct Calls {
  std::array<std::uintptr_t, kMostFrames> addresses{};
  std::size_t count = 0;
  int to_skip = 2;  // `sample` and its caller are ours, even where no symbol says so.
};

_Unwind_Reason_Code note_call(_Unwind_Context* context, void* user) {
  Calls& calls = *static_cast<Calls*>(user);
  const std::uintptr_t address = _Unwind_GetIP(context);
  if (address != 0 && calls.to_skip-- <= 0) calls.addresses[calls.count++] = address;
  return calls.count < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

}  // namespace

void SampledStack::sample(Bytes every, Bytes bytes) noexcept {
  if (!is_drawn(every, bytes) || process::cuda_is_gone() ||
      labels::has_stack(labels::current.label()))
    return;
  before_ = labels::current;
  sampled_ = true;
  std::optional<LabelId> label = labels::of_sourced_stack(before_.label());
  if (!label) {
    Calls calls;
    // backtrace() is avoided, since its first call makes a dlopen.
    _Unwind_Backtrace(note_call, &calls);
    label = labels::of_stack(before_.label(), {calls.addresses.data(), calls.count});
  }
  labels::current = Stamp(*label);
}

void SampledStack::restore() const noexcept { labels::current = before_; }

}  // namespace warmpool
