#include "record/trace/writer.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "base/log.hpp"
#include "base/printable.hpp"

namespace warmpool::recorder {

Writer::Writer(Options options, const Clock& clock, const Zstd* zstd)
    : options_(std::move(options)),
      clock_(clock),
      zstd_(zstd),
      file_(options_.path),
      label_compressor_(zstd) {
  file_.append(stored_frame(start_block(clock_, options_.command, options_.simulated)));
}

std::uint16_t Writer::add_pool(const RecordedPool& pool) noexcept {
  try {
    const std::lock_guard lock(file_mutex_);
    if (stopped_) return 0;
    if (pools_ == kMaxPools) throw std::runtime_error("it has as many pools as a trace can hold");
    file_.append(stored_frame(pool_block(clock_, pool)));
    return static_cast<std::uint16_t>(pools_++);
  } catch (...) {
    stop();
    return 0;
  }
}

void Writer::set_conditions(std::uint16_t pool, const Conditions& conditions) noexcept {
  try {
    append(stored_frame(conditions_block(clock_, pool, conditions)));
  } catch (...) {
    stop();
  }
}

void Writer::name_own_thread(std::uint32_t number) {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  const std::string block = thread_block(clock_, number, name.data());
  const std::lock_guard lock(mutex_);
  new_thread_names_ += block;
}

// zstd takes three times as long for each byte of a block a quarter this size.
void Writer::drain(EventRing& ring) noexcept { drain(ring, 96 << 10); }

void Writer::flush(EventRing& ring) noexcept { drain(ring, 1); }

void Writer::drain(EventRing& ring, std::size_t block_bytes) noexcept {
  const std::lock_guard lock(ring.draining);
  const std::uint64_t head = ring.head.load(std::memory_order_acquire);
  try {
    for (std::uint64_t tail = ring.tail.load(std::memory_order_relaxed); tail != head;) {
      const std::uint64_t first = tail % EventRing::kSlots;
      const std::uint64_t count = std::min(head - tail, EventRing::kSlots - first);
      ring.encoder.add({&ring.slots[first], count});
      tail += count;
    }
    ring.tail.store(head, std::memory_order_release);
    if (ring.encoder.bytes() >= block_bytes) write_events(ring);
  } catch (...) {
    stop();
    ring.encoder.clear();
    ring.tail.store(head, std::memory_order_release);
  }
}

std::unique_ptr<Writer::Packer> Writer::take_packer() {
  const std::lock_guard lock(mutex_);
  if (idle_packers_.empty()) return std::make_unique<Packer>(zstd_);
  std::unique_ptr<Packer> packer = std::move(idle_packers_.back());
  idle_packers_.pop_back();
  return packer;
}

void Writer::write_events(EventRing& ring) {
  std::unique_ptr<Packer> packer = take_packer();
  ring.encoder.make_block(packer->block, clock_, ring.thread);
  append(packer->compressor.frame(packer->block));
  const std::lock_guard lock(mutex_);
  unmarked_until_ = std::max(unmarked_until_, ring.encoder.last_ticks() + 1);
  for (const std::uint32_t label : ring.encoder.labels()) {
    if (seen_labels_.insert(label).second) new_labels_.push_back(label);
  }
  ring.encoder.clear();
  idle_packers_.push_back(std::move(packer));
}

void Writer::write_new_labels() {
  std::unique_lock lock(mutex_);
  const std::vector<std::uint32_t> labels = std::exchange(new_labels_, {});
  lock.unlock();
  if (!options_.describe) return;
  for (const std::uint32_t label : labels) {
    append(label_compressor_.frame(label_block(clock_, label, options_.describe(label))));
  }
}

void Writer::write_new_thread_names() {
  std::unique_lock lock(mutex_);
  const std::string blocks = std::exchange(new_thread_names_, {});
  lock.unlock();
  if (!blocks.empty()) append(label_compressor_.frame(blocks));
}

void Writer::write_round(std::uint64_t ticks, std::span<EventRing* const> rings,
                         BlockKind kind) noexcept {
  for (EventRing* ring : rings) flush(*ring);
  try {
    write_new_labels();
    write_new_thread_names();
    if (const std::lock_guard lock(mutex_);
        kind == BlockKind::mark && unmarked_until_ <= last_mark_) {
      return;
    }
    last_mark_ = ticks;
    const std::string frame = stored_frame(mark_block(clock_, kind, ticks));
    const std::lock_guard lock(file_mutex_);
    if (!stopped_) file_.append(frame);
    if (kind == BlockKind::end) {
      stopped_ = true;
      file_.close();
    }
  } catch (...) {
    stop();
  }
}

void Writer::append(std::string_view frame) {
  const std::lock_guard lock(file_mutex_);
  if (!stopped_) file_.append(frame);
}

void Writer::stop() noexcept {
  {
    const std::lock_guard lock(file_mutex_);
    if (std::exchange(stopped_, true)) return;
    under_way = false;
    file_.close();
  }
  try {
    try {
      throw;
    } catch (const std::exception& error) {
      log::write(LogLevel::warn, "the recording to " + printable(path()) + " has stopped: " +
                                     error.what() + "; the trace holds the run until now");
    }
  } catch (...) {
    log::write_current_exception(LogLevel::warn);
  }
}

}  // namespace warmpool::recorder
