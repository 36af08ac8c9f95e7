// The entries of PyTorch's memory history, and the stacks and labels that go into them.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "block.hpp"

namespace warmpool::python {

using c10::CachingDeviceAllocator::CreateContextFn;
using c10::CachingDeviceAllocator::RecordContext;
using c10::CachingDeviceAllocator::TraceEntry;
using Stack = std::shared_ptr<c10::GatheredContext>;

inline Stack stack_of(const Block& block) {
  return std::static_pointer_cast<c10::GatheredContext>(block.stack);
}

// What a thread has asked to have written in its entries.
class ThreadLabels {
 public:
  static ThreadLabels& own() {
    static thread_local ThreadLabels labels;
    return labels;
  }

  static void write_in(TraceEntry& entry) {
    const bool compiles = living_ != nullptr && !living_->compile_contexts.empty();
    entry.compile_context_ = compiles ? living_->compile_contexts.back() : "N/A";
    if (living_ != nullptr) entry.user_metadata_ = living_->metadata;
  }

  ThreadLabels(const ThreadLabels&) = delete;
  ThreadLabels& operator=(const ThreadLabels&) = delete;

  std::vector<std::string> compile_contexts;
  std::string metadata;

 private:
  ThreadLabels() { living_ = this; }
  ~ThreadLabels() { living_ = nullptr; }

  // Tensors are still freed while a thread's objects are destroyed.
  static inline thread_local constinit ThreadLabels* living_ = nullptr;
};

struct TraceOptions {
  bool enabled = false;
  CreateContextFn recorder = nullptr;
  size_t most_entries = 1;  // Of each device.
  RecordContext when = RecordContext::NEVER;
  bool clear = false;
  std::set<TraceEntry::Action> skipped;
};

// Each call that adds an entry does nothing while the trace is off.
class Trace {
 public:
  void configure(TraceOptions options) {
    TORCH_CHECK(options.when == RecordContext::NEVER || options.recorder != nullptr,
                "warmpool: the memory history has no function that records stacks");
    const std::lock_guard lock(mutex_);
    if (!options.enabled || options.clear) entries_.clear();
    if (options.recorder != nullptr) recorder_ = options.recorder;
    when_ = options.enabled ? options.when : RecordContext::NEVER;
    is_on_ = options.enabled;
    options_ = std::move(options);
  }

  [[nodiscard]] bool is_on() const { return is_on_.load(std::memory_order_relaxed); }

  // The calling thread's stack, if the options ask for one. It takes the GIL, so hold no lock.
  [[nodiscard]] Stack stack_for(RecordContext level) const {
    return when_.load() < level ? nullptr : recorder_.load()();
  }

  static TraceEntry entry(TraceEntry::Action action, int device, std::uintptr_t address,
                          size_t bytes, void* stream, Stack stack) {
    TraceEntry made(action, static_cast<c10::DeviceIndex>(device), address, bytes, stream, {0, 0},
                    0, std::move(stack));
    ThreadLabels::write_in(made);
    return made;
  }

  static TraceEntry entry(TraceEntry::Action action, const Block& block, Stack stack) {
    return entry(action, block.device, reinterpret_cast<std::uintptr_t>(block.data), block.bytes,
                 block.stream, std::move(stack));
  }

  void add(TraceEntry entry) {
    using std::chrono::microseconds;
    const std::lock_guard lock(mutex_);
    if (!options_.enabled || options_.skipped.contains(entry.action_)) return;
    if (options_.when < RecordContext::ALLOC) entry.context_ = nullptr;
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    entry.time_.t_ = std::chrono::duration_cast<microseconds>(now).count();
    std::deque<TraceEntry>& entries = entries_[entry.device_];
    entries.push_back(std::move(entry));
    while (entries.size() > std::max<size_t>(options_.most_entries, 1)) entries.pop_front();
  }

  // The pool itself keeps a freed block from being reused too early, so the free is complete here.
  void add_free(const Block& block, const Stack& stack) {
    for (const auto action : {TraceEntry::FREE_REQUESTED, TraceEntry::FREE_COMPLETED}) {
      add(entry(action, block, stack ? stack : stack_of(block)));
    }
  }

  std::vector<TraceEntry> entries(int device) {
    const std::lock_guard lock(mutex_);
    const std::deque<TraceEntry>& entries = entries_[device];
    return {entries.begin(), entries.end()};
  }

 private:
  std::mutex mutex_;  // No other lock of the adapter is taken under it.
  TraceOptions options_;
  std::map<int, std::deque<TraceEntry>> entries_;
  // Copies of the options. The recorder is set before `when_` asks for it, and is never unset.
  std::atomic<bool> is_on_ = false;
  std::atomic<RecordContext> when_ = RecordContext::NEVER;
  std::atomic<CreateContextFn> recorder_ = nullptr;
};

}  // namespace warmpool::python
