#include "sim/calls/calls.hpp"

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "sim/checker/violations.hpp"
#include "sim/control.hpp"
#include "sim/machine/relaxed.hpp"
#include "sim/machine/thread_failure.hpp"

namespace warmpool::sim {
namespace {

constexpr std::size_t kAnyCall = std::size(kCallNames);
constexpr std::size_t kFirstNeedingInit = call_index("cuDeviceGetCount");

struct Injection {
  std::size_t call;
  CUresult error;
  int skip;
  int count;
};

// Shared, so that a hook keeps its state between calls and may remove itself.
using Hook = std::shared_ptr<const std::function<void()>>;

struct Script {
  std::mutex mutex;  // No other lock is taken under it.
  std::vector<Injection> injections;
  std::array<Hook, kAnyCall + 1> hooks;
};

Script& script() {
  static auto* const instance = new Script;
  return *instance;
}

struct alignas(64) Tally {
  Relaxed<std::uint64_t> calls;
  Relaxed<bool> scripted;  // Calls that no test has scripted stay clear of the script's lock.
};

constinit std::array<Tally, kAnyCall + 1> tallies;
constinit Relaxed<bool> initialized;
constinit thread_local std::string_view running;
constinit thread_local bool in_callback = false;

struct ThreadFailure {
  CUresult error = CUDA_SUCCESS;
  unsigned skip = 0;
  bool happened = false;

  bool is_due(std::size_t call) {
    constexpr std::size_t kPop = call_index("cuCtxPopCurrent");
    constexpr std::size_t kExchange = call_index("cuThreadExchangeStreamCaptureMode");
    if (error == CUDA_SUCCESS || happened || call == kPop || call == kExchange) return false;
    return happened = skip-- == 0;
  }
};
constinit thread_local ThreadFailure thread_failure;

std::size_t index_or_any(const std::string& name) {
  if (name == "*") return kAnyCall;
  return call_index(name == "cuGraphInstantiateWithFlags" ? "cuGraphInstantiate" : name);
}

void mark_scripted_calls() {
  std::array<bool, kAnyCall + 1> injected{};
  for (const Injection& injection : script().injections) injected[injection.call] = true;
  for (std::size_t call = 0; call <= kAnyCall; ++call) {
    tallies[call].scripted.set(injected[call] || script().hooks[call]);
  }
}

void run_hook(std::size_t call) {
  std::unique_lock lock(script().mutex);
  const Hook hook = script().hooks[call];
  lock.unlock();
  if (hook) (*hook)();
}

CUresult injected_error(std::size_t call) {
  const std::lock_guard lock(script().mutex);
  CUresult error = CUDA_SUCCESS;
  for (Injection& injection : script().injections) {
    if (injection.call != call && injection.call != kAnyCall) continue;
    if (injection.skip > 0) {
      --injection.skip;
    } else if (error == CUDA_SUCCESS) {
      --injection.count;
      error = injection.error;
    }
  }
  if (std::erase_if(script().injections, [](const Injection& each) { return each.count <= 0; })) {
    mark_scripted_calls();
  }
  return error;
}

}  // namespace

CUresult enter(Call call) {
  const std::string_view name = kCallNames[call.index];
  tallies[call.index].calls.add(1);
  if (in_forked_child()) {
    report_in_forked_child(name);
    return CUDA_ERROR_NOT_INITIALIZED;
  }
  if (tallies[call.index].scripted.get() || tallies[kAnyCall].scripted.get()) {
    run_hook(kAnyCall);
    run_hook(call.index);
    if (const CUresult error = injected_error(call.index); error != CUDA_SUCCESS) return error;
  }
  if (thread_failure.is_due(call.index)) return thread_failure.error;
  if (is_shut_down()) {
    report(std::string(name) + " was called after the driver's shutdown");
    return CUDA_ERROR_DEINITIALIZED;
  }
  if (in_callback) {
    report(std::string(name) + " was called from a user object's destructor");
    return CUDA_ERROR_NOT_PERMITTED;
  }
  running = name;
  const bool too_early = call.index >= kFirstNeedingInit && !initialized.get();
  return too_early ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

void reject(std::string_view what, const void* handle, CUresult error) {
  report(formatted("{}: {} {} was destroyed or never existed", running, what, handle));
  throw Failure{error};
}

void set_initialized() { initialized.set(true); }
bool is_initialized() { return initialized.get(); }
void set_running_call(std::string_view name) { running = name; }
std::string_view running_call() { return running; }
void set_in_callback(bool value) { in_callback = value; }

void forget_calls() {
  decltype(Script::hooks) hooks;  // Destroyed after the lock is released.
  const std::lock_guard lock(script().mutex);
  script().injections.clear();
  script().hooks.swap(hooks);
  mark_scripted_calls();
  for (Tally& tally : tallies) tally.calls.set(0);
}

void fail(const std::string& name, CUresult error, int skip, int count) {
  const std::size_t call = index_or_any(name);
  const std::lock_guard lock(script().mutex);
  if (count > 0) script().injections.push_back({call, error, skip, count});
  mark_scripted_calls();
}

void stop_failing() {
  const std::lock_guard lock(script().mutex);
  script().injections.clear();
  mark_scripted_calls();
}

void fail_on_this_thread(CUresult error, unsigned skip) { thread_failure = {error, skip}; }

bool stop_failing_on_this_thread() { return std::exchange(thread_failure, {}).happened; }

void on_call(const std::string& name, std::function<void()> hook) {
  const std::size_t call = index_or_any(name);
  Hook shared = hook ? std::make_shared<std::function<void()>>(std::move(hook)) : nullptr;
  const std::lock_guard lock(script().mutex);
  script().hooks[call].swap(shared);
  mark_scripted_calls();
}

std::uint64_t calls(const std::string& name) {
  const std::size_t call = index_or_any(name);
  if (call != kAnyCall) return tallies[call].calls.get();
  std::uint64_t total = 0;
  for (const Tally& tally : tallies) total += tally.calls.get();
  return total;
}

}  // namespace warmpool::sim
