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

// Neither this nor its rings are ever destroyed, since threads may record while the process exits.
struct Recorder {
  const Zstd* zstd = nullptr;
  pthread_key_t ring_key{};
  Clock clock;

  std::mutex control;  // Held while a recording starts or finishes, and taken before `mutex`.
  std::thread thread;

  std::mutex mutex;  // Never held across a write.
  std::condition_variable wake;
  bool drain_wanted = false;
  bool finishing = false;
  std::condition_variable flushed;
  std::uint64_t flushes_wanted = 0;
  std::uint64_t flushes_done = 0;
  std::shared_ptr<Writer> writer;
  std::vector<EventRing*> rings;
  std::vector<EventRing*> spare_rings;
  std::uint32_t threads = 0;
};

// Its release pairs with the loads of threads that have no ring yet.
constinit std::atomic<Recorder*> the_recorder = nullptr;
constinit bool forked = false;

thread_local constinit std::uint32_t own_number = 0;
thread_local constinit bool own_thread_writes = false;
thread_local constinit const std::function<void(const Event&)>* own_listener = nullptr;

// Guards a thread of the program while it does the recorder's work: the thread keeps its errno and
// cannot be cancelled.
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
  Recorder* state = the_recorder.load(std::memory_order_acquire);
  if (state == nullptr || forked) return nullptr;
  const std::lock_guard lock(state->mutex);
  return state->writer;
}

// A pthread key's destructor runs after those of thread_local objects, and again if one comes back.
void on_thread_exit(void* value) noexcept {
  if (forked) return;
  const Borrowed borrowed;
  auto* ring = static_cast<EventRing*>(value);
  if (const auto writer = current_writer()) writer->flush(*ring);
  own_ring = nullptr;
  Recorder& state = *the_recorder;
  const std::lock_guard lock(state.mutex);
  state.spare_rings.push_back(ring);
}

void on_fork_in_child() noexcept {
  under_way = false;
  forked = true;
  // A child that kept the file open and outlived its parent would hold the file's lock, or keep a
  // pipe's reader waiting.
  if (const Recorder* state = the_recorder; state != nullptr && state->writer) {
    state->writer->close_in_child();
  }
}

Recorder& recorder_state() {
  if (Recorder* known = the_recorder) return *known;
  // No lock is held here. `open_zstd` takes the dynamic loader's lock, whose holder may be a
  // constructor that allocates.
  auto made = std::make_unique<Recorder>();
  made->zstd = open_zstd();
  if (const int error = pthread_key_create(&made->ring_key, on_thread_exit)) {
    throw std::system_error(error, std::generic_category());
  }
  if (Recorder* other = nullptr; !the_recorder.compare_exchange_strong(other, made.get())) {
    return *other;
  }
  process::in_forked_child(process::ChildStep::trace, on_fork_in_child);
  return *made.release();
}

EventRing* take_ring(Recorder& state) {
  const std::lock_guard lock(state.mutex);
  if (state.spare_rings.empty()) {
    state.spare_rings.reserve(state.rings.size() + 1);
    state.rings.push_back(new EventRing(state.clock));
    state.spare_rings.push_back(state.rings.back());
  }
  EventRing* ring = state.spare_rings.back();
  state.spare_rings.pop_back();
  if (own_number == 0) own_number = ++state.threads;
  ring->thread = own_number;
  pthread_setspecific(state.ring_key, ring);
  return ring;
}

std::vector<EventRing*> rings_of(Recorder& state) {
  const std::lock_guard lock(state.mutex);
  return state.rings;
}

void write_round(Recorder& state, Writer& writer, BlockKind kind) noexcept {
  try {
    // The end includes an event in the very tick that it reads.
    const std::uint64_t ticks = state.clock.ticks() + (kind == BlockKind::end ? 1 : 0);
    writer.write_round(ticks, rings_of(state), kind);
  } catch (...) {
    writer.stop();
  }
}

void write_rounds(Recorder& state, Writer& writer) noexcept {
  using std::chrono::steady_clock;
  try {
    for (auto due = steady_clock::now() + kRoundEvery; on();) {
      std::unique_lock lock(state.mutex);
      const auto flush_wanted = [&] { return state.flushes_done != state.flushes_wanted; };
      state.wake.wait_until(
          lock, due, [&] { return state.drain_wanted || state.finishing || flush_wanted(); });
      if (state.finishing) return;
      state.drain_wanted = false;
      const bool is_round = flush_wanted() || steady_clock::now() >= due;
      const std::uint64_t flushes = state.flushes_wanted;
      lock.unlock();
      if (!is_round) {
        for (EventRing* ring : rings_of(state)) writer.drain(*ring);
        continue;
      }
      write_round(state, writer, BlockKind::mark);
      due = steady_clock::now() + kRoundEvery;
      lock.lock();
      state.flushes_done = flushes;
      state.flushed.notify_all();
    }
  } catch (...) {
    writer.stop();
  }
  const std::lock_guard lock(state.mutex);
  state.flushed.notify_all();
}

void begin(Recorder& state, Options options) {
  const auto start_thread = options.start_thread;
  auto writer = std::make_shared<Writer>(std::move(options), state.clock, state.zstd);
  const std::lock_guard lock(state.mutex);
  for (EventRing* ring : state.rings) {
    const std::lock_guard draining(ring->draining);
    ring->tail = ring->head.load();
    ring->encoder.clear();
  }
  state.finishing = false;
  under_way = true;
  try {
    state.thread = start_thread("trace", [&state, writer] { write_rounds(state, *writer); });
  } catch (...) {
    under_way = false;
    throw;
  }
  state.writer = std::move(writer);
}

}  // namespace

std::string start(Options options) noexcept {
  if (forked) return {};
  const Borrowed borrowed;
  try {
    const std::string path = options.path;
    try {
      Recorder& state = recorder_state();
      const std::lock_guard control(state.control);
      if (!current_writer()) begin(state, std::move(options));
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
  Recorder& state = *the_recorder;
  std::unique_lock lock(state.mutex);
  const std::uint64_t ticket = ++state.flushes_wanted;
  state.wake.notify_one();
  state.flushed.wait_for(lock, kLongestFlush,
                         [&] { return state.flushes_done >= ticket || !on(); });
}

void finish() noexcept {
  // A signal handler that calls exit may have interrupted this very thread in a write.
  if (own_thread_writes || !current_writer()) return;
  const Borrowed borrowed;
  Recorder& state = *the_recorder;
  const std::lock_guard control(state.control);
  std::unique_lock lock(state.mutex);
  const auto writer = state.writer;
  if (!writer) return;
  state.finishing = true;
  state.wake.notify_one();
  lock.unlock();
  state.thread.join();
  write_round(state, *writer, BlockKind::end);
  under_way = false;
  lock.lock();
  state.writer = nullptr;
  state.flushed.notify_all();
}

std::uint16_t add_pool(const RecordedPool& pool) noexcept {
  const Borrowed borrowed;
  const auto writer = current_writer();
  return writer ? writer->add_pool(pool) : 0;
}

void set_conditions(std::uint16_t pool, const Conditions& conditions) noexcept {
  const Borrowed borrowed;
  if (const auto writer = current_writer()) writer->set_conditions(pool, conditions);
}

EventRing* make_room() noexcept {
  const Borrowed borrowed;
  const auto writer = current_writer();
  if (!writer) return nullptr;
  Recorder& state = *the_recorder;
  try {
    if (own_ring == nullptr) {
      own_ring = take_ring(state);
      writer->name_own_thread(own_number);
    }
  } catch (...) {
    writer->stop();
    return nullptr;
  }
  EventRing& ring = *own_ring;
  constexpr std::uint64_t kHalf = EventRing::kSlots / 2;
  const std::uint64_t head = ring.head.load(std::memory_order_relaxed);
  ring.stop = head - head % kHalf + kHalf;
  const std::uint64_t tail = ring.tail.load(std::memory_order_acquire);
  if (ring.stop - tail > EventRing::kSlots) {
    writer->drain(ring);
  } else if (head != tail) {
    const std::lock_guard lock(state.mutex);
    state.drain_wanted = true;
    state.wake.notify_one();
  }
  return &ring;
}

void record(const Event& event) noexcept {
  using enum RecordedEvent::Op;
  if ((event.op == reserve || event.op == release) && own_listener != nullptr) {
    (*own_listener)(event);
  }
  append(event, Follows::any_thread);
}

RangeListener::RangeListener(std::function<void(const Event&)> hear) : hear_(std::move(hear)) {
  own_listener = &hear_;
}

RangeListener::~RangeListener() { own_listener = nullptr; }

void last_free_took(std::uint64_t nanoseconds) noexcept {
  record({.op = static_cast<RecordedEvent::Op>(kFreeTook), .took_nanoseconds = nanoseconds});
}

}  // namespace warmpool::recorder
