#include "record/trace/recorder.hpp"

#include <pthread.h>

#include <cerrno>
#include <condition_variable>
#include <system_error>

#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/process/fork.hpp"
#include "record/trace/append.hpp"
#include "record/trace/writer.hpp"

namespace warmpool::recorder {
namespace {

constexpr auto kRoundEvery = std::chrono::milliseconds(100);
// The writer may be naming a stack, for which it needs a lock that the waiting thread could hold.
constexpr auto kLongestFlush = std::chrono::seconds(2);

// Never destroyed, nor are its rings: threads may record while the process exits.
struct Process {
  const Zstd* zstd = nullptr;
  pthread_key_t ring_key{};
  Clock clock;

  std::mutex control;  // Over starting and finishing. It comes before `mutex`.
  std::thread thread;

  std::mutex mutex;  // Never held across a write.
  std::condition_variable wake;
  bool drain_wanted = false;
  bool finishing = false;
  std::condition_variable flushed;
  std::uint64_t flushes_wanted = 0;
  std::uint64_t flushes_done = 0;
  std::shared_ptr<Writer> writer;
  std::vector<Ring*> rings;
  std::vector<Ring*> spare_rings;
  std::uint32_t threads = 0;
};

// Its release pairs with the loads of threads that have no ring yet.
constinit std::atomic<Process*> the_process = nullptr;
constinit bool forked = false;

thread_local constinit std::uint32_t own_number = 0;
thread_local constinit bool own_thread_writes = false;

// While a thread of the program's writes, it keeps its errno and cannot be cancelled.
class Borrowed {
 public:
  Borrowed() noexcept {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
    own_thread_writes = true;
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    own_thread_writes = false;
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = errno_;
  }

 private:
  int errno_ = errno;
  int cancel_state_ = 0;
};

std::shared_ptr<Writer> current_writer() {
  Process* process = the_process.load(std::memory_order_acquire);
  if (process == nullptr || forked) return nullptr;
  const std::lock_guard lock(process->mutex);
  return process->writer;
}

// A pthread key's destructor runs after those of thread_local objects, and again if one comes back.
void on_thread_exit(void* value) noexcept {
  if (forked) return;
  const Borrowed borrowed;
  auto* ring = static_cast<Ring*>(value);
  if (const auto writer = current_writer()) writer->flush(*ring);
  own_ring = nullptr;
  Process& process = *the_process;
  const std::lock_guard lock(process.mutex);
  process.spare_rings.push_back(ring);
}

void on_fork_in_child() noexcept {
  under_way = false;
  forked = true;
  // Else a child that outlives its parent would keep the file's lock, or a pipe's reader waiting.
  if (const Process* process = the_process; process != nullptr && process->writer) {
    process->writer->close_in_child();
  }
}

Process& process_state() {
  if (Process* known = the_process) return *known;
  // With no lock held: the holder of the dynamic loader's may be a constructor that allocates.
  auto made = std::make_unique<Process>();
  made->zstd = open_zstd();
  if (const int error = pthread_key_create(&made->ring_key, on_thread_exit)) {
    throw std::system_error(error, std::generic_category());
  }
  if (Process* other = nullptr; !the_process.compare_exchange_strong(other, made.get())) {
    return *other;
  }
  process::in_forked_child(process::ChildStep::trace, on_fork_in_child);
  return *made.release();
}

Ring* take_ring(Process& process) {
  const std::lock_guard lock(process.mutex);
  if (process.spare_rings.empty()) {
    process.spare_rings.reserve(process.rings.size() + 1);
    process.rings.push_back(new Ring(process.clock));
    process.spare_rings.push_back(process.rings.back());
  }
  Ring* ring = process.spare_rings.back();
  process.spare_rings.pop_back();
  if (own_number == 0) own_number = ++process.threads;
  ring->thread = own_number;
  pthread_setspecific(process.ring_key, ring);
  return ring;
}

std::vector<Ring*> rings_of(Process& process) {
  const std::lock_guard lock(process.mutex);
  return process.rings;
}

void write_round(Process& process, Writer& writer, BlockKind kind) noexcept {
  try {
    // The end includes an event in the very tick that it reads.
    const std::uint64_t ticks = process.clock.ticks() + (kind == BlockKind::end ? 1 : 0);
    writer.write_round(ticks, rings_of(process), kind);
  } catch (...) {
    writer.stop();
  }
}

void write_rounds(Process& process, Writer& writer) noexcept {
  using std::chrono::steady_clock;
  try {
    for (auto due = steady_clock::now() + kRoundEvery; on();) {
      std::unique_lock lock(process.mutex);
      const auto flush_wanted = [&] { return process.flushes_done != process.flushes_wanted; };
      process.wake.wait_until(
          lock, due, [&] { return process.drain_wanted || process.finishing || flush_wanted(); });
      if (process.finishing) return;
      process.drain_wanted = false;
      const bool is_round = flush_wanted() || steady_clock::now() >= due;
      const std::uint64_t flushes = process.flushes_wanted;
      lock.unlock();
      if (!is_round) {
        for (Ring* ring : rings_of(process)) writer.drain(*ring);
        continue;
      }
      write_round(process, writer, BlockKind::mark);
      due = steady_clock::now() + kRoundEvery;
      lock.lock();
      process.flushes_done = flushes;
      process.flushed.notify_all();
    }
  } catch (...) {
    writer.stop();
  }
  const std::lock_guard lock(process.mutex);
  process.flushed.notify_all();
}

void begin(Process& process, Options options) {
  const auto start_thread = options.start_thread;
  auto writer = std::make_shared<Writer>(std::move(options), process.clock, process.zstd);
  const std::lock_guard lock(process.mutex);
  for (Ring* ring : process.rings) {
    const std::lock_guard draining(ring->draining);
    ring->tail = ring->head.load();
    ring->encoder.clear();
  }
  process.finishing = false;
  under_way = true;
  try {
    process.thread = start_thread("trace", [&process, writer] { write_rounds(process, *writer); });
  } catch (...) {
    under_way = false;
    throw;
  }
  process.writer = std::move(writer);
}

}  // namespace

std::string start(Options options) noexcept {
  if (forked) return {};
  const Borrowed borrowed;
  try {
    const std::string path = options.path;
    try {
      Process& process = process_state();
      const std::lock_guard control(process.control);
      if (!current_writer()) begin(process, std::move(options));
      return current_writer()->path();
    } catch (const std::exception& error) {
      log::write(LogLevel::warn, "cannot record to " + printable(path) + ": " + error.what());
    }
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
  return {};
}

void flush() noexcept {
  if (!on() || !current_writer()) return;
  const Borrowed borrowed;
  Process& process = *the_process;
  std::unique_lock lock(process.mutex);
  const std::uint64_t ticket = ++process.flushes_wanted;
  process.wake.notify_one();
  process.flushed.wait_for(lock, kLongestFlush,
                           [&] { return process.flushes_done >= ticket || !on(); });
}

void finish() noexcept {
  // A signal handler that calls exit may have interrupted this very thread in a write.
  if (own_thread_writes || !current_writer()) return;
  const Borrowed borrowed;
  Process& process = *the_process;
  const std::lock_guard control(process.control);
  std::unique_lock lock(process.mutex);
  const auto writer = process.writer;
  if (!writer) return;
  process.finishing = true;
  process.wake.notify_one();
  lock.unlock();
  process.thread.join();
  write_round(process, *writer, BlockKind::end);
  under_way = false;
  lock.lock();
  process.writer = nullptr;
  process.flushed.notify_all();
}

std::uint16_t add_pool(const RecordedPool& pool) noexcept {
  const Borrowed borrowed;
  const auto writer = current_writer();
  return writer ? writer->add_pool(pool) : 0;
}

Ring* make_room() noexcept {
  const Borrowed borrowed;
  const auto writer = current_writer();
  if (!writer) return nullptr;
  Process& process = *the_process;
  try {
    if (own_ring == nullptr) own_ring = take_ring(process);
  } catch (...) {
    writer->stop();
    return nullptr;
  }
  Ring& ring = *own_ring;
  constexpr std::uint64_t kHalf = Ring::kSlots / 2;
  const std::uint64_t head = ring.head.load(std::memory_order_relaxed);
  ring.stop = head - head % kHalf + kHalf;
  const std::uint64_t tail = ring.tail.load(std::memory_order_acquire);
  if (ring.stop - tail > Ring::kSlots) {
    writer->drain(ring);
  } else if (head != tail) {
    const std::lock_guard lock(process.mutex);
    process.drain_wanted = true;
    process.wake.notify_one();
  }
  return &ring;
}

void record(const Event& event) noexcept { append(event, Follows::any_thread); }

void last_free_took(std::uint64_t nanoseconds) noexcept {
  record({.op = static_cast<RecordedEvent::Op>(kFreeTook), .took_nanoseconds = nanoseconds});
}

}  // namespace warmpool::recorder
