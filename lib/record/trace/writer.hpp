// One recording: takes events from the rings to the file.
//
// Note [Marks]. Threads' blocks reach the file out of order, so a cut could keep a free and lose
// its allocation. A round reads the clock, flushes every ring, and then writes that reading as a
// mark. Whatever an event before the mark depends on was in a ring by then, and so is in the file.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_set>
#include <vector>

#include "record/trace/blocks.hpp"
#include "record/trace/file.hpp"
#include "record/trace/recorder.hpp"
#include "record/trace/ring.hpp"
#include "record/trace/zstd.hpp"

namespace warmpool::recorder {

// Only the constructor throws: a later failure warns and stops the recording.
// Lock order: a ring's `draining`, then `file_mutex_` or `mutex_`.
class Writer {
 public:
  Writer(Options options, const Clock& clock, const Zstd* zstd);

  [[nodiscard]] const std::string& path() const { return file_.path(); }
  std::uint16_t add_pool(const RecordedPool& pool) noexcept;
  void set_conditions(std::uint16_t pool, const Conditions& conditions) noexcept;
  // Notes the calling thread's name, for the next round to write.
  void name_own_thread(std::uint32_t number);

  // Empties the ring's slots, and writes a block once it is full. Threads that find their ring full
  // do so themselves, and so compress in parallel.
  void drain(EventRing& ring) noexcept;
  // Also writes a block that is not full.
  void flush(EventRing& ring) noexcept;
  // One thread at a time may call this. It must list `rings` after it has read `ticks`.
  void write_round(std::uint64_t ticks, std::span<EventRing* const> rings, BlockKind kind) noexcept;

  // Call it while handling an exception, which gives the cause.
  void stop() noexcept;
  void close_in_child() noexcept { file_.close(); }

 private:
  struct Packer {
    explicit Packer(const Zstd* zstd) : compressor(zstd) {}
    std::string block;
    Compressor compressor;
  };

  std::unique_ptr<Packer> take_packer();
  void drain(EventRing& ring, std::size_t block_bytes) noexcept;
  void write_events(EventRing& ring);
  void write_new_labels();
  void write_new_thread_names();
  void append(std::string_view frame);

  const Options options_;
  const Clock& clock_;
  const Zstd* zstd_;

  std::mutex file_mutex_;
  File file_;
  bool stopped_ = false;
  std::size_t pools_ = 0;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Packer>> idle_packers_;
  std::unordered_set<std::uint32_t> seen_labels_;
  std::vector<std::uint32_t> new_labels_;
  std::string new_thread_names_;      // Whole blocks.
  std::uint64_t unmarked_until_ = 0;  // A tick that is later than every event written.

  std::uint64_t last_mark_ = 0;  // Only `write_round` uses this member and the next.
  Compressor label_compressor_;
};

}  // namespace warmpool::recorder
