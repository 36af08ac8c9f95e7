// Writes the process's trace. docs/formats.md describes the file. One recording runs at a time.
// Every call may come from any thread, also from a static or thread_local destructor, and does
// nothing while no recording is under way, as in a forked child.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <thread>

#include "record/trace/recording.hpp"

namespace warmpool::recorder {

struct Options {
  std::string path;
  std::string command;
  bool simulated = false;
  std::function<std::thread(const char* name, std::function<void()> body)> start_thread;
  // Asked once for each label but 0 that an event has carried, with no lock held that `record`
  // takes. It runs on the writer's thread, or in `finish`.
  std::function<Label(std::uint32_t label)> describe;
};

struct Event {
  static constexpr std::uint64_t kNoStream = ~std::uint64_t{0};

  RecordedEvent::Op op = RecordedEvent::Op::allocate;
  std::uint16_t pool = 0;   // From `add_pool`.
  std::uint32_t label = 0;  // A free needs neither this nor `bytes`.
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t stream = kNoStream;  // The driver's id.
  std::uint64_t took_nanoseconds = 0;
};

// Returns the file being written, which is not `options.path` if another process is writing that,
// or if a recording is under way already. If it cannot record, it warns and returns "". It
// takes the dynamic loader's lock.
std::string start(Options options) noexcept;

// Waits until the events so far are in the file, but for at most two seconds.
void flush() noexcept;

// Writes what remains and closes the file. Without it, the trace reads as cut off.
void finish() noexcept;

inline constinit std::atomic<bool> under_way = false;  // It guards no data.
[[nodiscard]] inline bool on() noexcept { return under_way.load(std::memory_order_relaxed); }

// Call this once for each kind of memory of each pool, before its first event.
std::uint16_t add_pool(const RecordedPool& pool) noexcept;

// Replaces what the trace says of the pool's conditions. They are in the file when it returns.
void set_conditions(std::uint16_t pool, const Conditions& conditions) noexcept;

// The moment of this call orders the threads' events. So record an allocation or `reserve` once
// the memory is in hand, and a free or `release` before anyone else can have it. Record a free only
// if it is valid and its allocation was recorded. Other locks may be held.
void record(const Event& event) noexcept;

// Gives the calling thread's last free its duration, which was unknown when it was recorded.
void last_free_took(std::uint64_t nanoseconds) noexcept;

// While a RangeListener lives, it is given each `reserve` and `release` that its thread records,
// even if no recording is under way. A thread may have one. `hear` must not throw or call the pool.
class RangeListener {
 public:
  explicit RangeListener(std::function<void(const Event&)> hear);
  RangeListener(const RangeListener&) = delete;
  RangeListener& operator=(const RangeListener&) = delete;
  ~RangeListener();

 private:
  std::function<void(const Event&)> hear_;
};

}  // namespace warmpool::recorder
