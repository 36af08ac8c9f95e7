#include "pool/shortage_callback.hpp"

namespace warmpool {
namespace {

constexpr int kMostFruitless = 32;

thread_local constinit bool in_callback = false;

struct InCallback {
  InCallback() noexcept { in_callback = true; }
  InCallback(const InCallback&) = delete;
  InCallback& operator=(const InCallback&) = delete;
  ~InCallback() { in_callback = false; }
};

}  // namespace

void ShortageCallback::set(OutOfMemoryCallback callback) {
  if (process::forked()) process::throw_cuda_is_gone();
  auto replacement =
      callback ? std::make_shared<const OutOfMemoryCallback>(std::move(callback)) : nullptr;
  // A swap, so that the old one is destroyed with no lock held.
  callback_.lock()->swap(replacement);
}

bool ShortageCallback::ask(Arena& arena, Bytes bytes, Retries& retries) {
  const auto callback = *callback_.lock();
  if (!callback || in_callback || retries.fruitless == kMostFruitless) return false;
  const Bytes before = arena.tiers.available();
  {
    const InCallback scope;
    if (!(*callback)({bytes, arena.context().device, ++retries.attempts})) return false;
  }
  retries.fruitless = arena.tiers.available() > before ? 0 : retries.fruitless + 1;
  return true;
}

}  // namespace warmpool
