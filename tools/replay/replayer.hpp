// Makes a trace's calls on a new pool, for `warmpool replay` and for the report's trials.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "heap/stamp.hpp"
#include "pool/diagnosis/situation.hpp"
#include "record/trace/recording.hpp"
#include "replay/gpu.hpp"
#include "replay/verifier.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::command {

// One thread at a time may call it, and that thread must have the device's context current.
class Replayer {
 public:
  struct Refusal {
    const RecordedEvent* event = nullptr;
    std::string error;
    std::optional<diagnosis::Situation> situation;  // Unset for a size that no pool can serve.
  };

  // These figures cover all passes so far.
  struct Totals {
    std::array<std::size_t, kMemoryKinds.size()> peak_live_bytes{};  // As requested, by kind.
    std::uint64_t failed_allocations = 0;
    Refusal first_failure;
    std::uint64_t corrupt_blocks = 0;
  };

  // With `verify`, each block is marked when it is allocated and checked when it is freed.
  Replayer(const Recording& trace, int device, const Settings& settings, bool verify = false);

  // Returns false if the block does not fit. The event may then be tried again.
  bool allocate(const RecordedEvent& event);
  // Tries an allocation that failed in the recorded run, and frees the block at once, since the
  // trace never does. Returns false if the block does not fit.
  bool retry_failure(const RecordedEvent& event);
  // Returns false, and makes no call, if the block's allocation failed.
  bool free(const RecordedEvent& event);
  // Frees what the trace left live and waits for the streams, so that every pass starts alike.
  void end_pass();

  // Returns the address that the event's block has or last had, or null if it never had one.
  [[nodiscard]] void* pointer_of(const RecordedEvent& event) const {
    return blocks_[event.block].pointer;
  }
  // A free's block was noted long ago, so a long run loads that note some events ahead.
  void prefetch(const RecordedEvent& event) const { __builtin_prefetch(&blocks_[event.block]); }

  [[nodiscard]] const Totals& totals() const { return totals_; }
  Pool& pool() { return pool_; }

 private:
  struct Block {
    void* pointer = nullptr;
    std::uint32_t stream = 0;  // The stream that it was allocated on.
    MemoryKind kind = MemoryKind::device;
    bool live = false;  // A block of zero bytes is live at a null pointer.
  };

  Block take(const RecordedEvent& event);
  void note_refusal(const RecordedEvent& event, MemoryKind kind, const OutOfMemory& error);
  void give_back(const Block& block, std::uint32_t stream);
  void free_block(std::uint32_t index, std::uint32_t stream);
  std::size_t& live_bytes_of(MemoryKind kind) {
    return live_bytes_[static_cast<std::size_t>(kind)];
  }
  // Returns null for kNoStream.
  [[nodiscard]] const GpuStream* stream_at(std::uint32_t stream) const;
  // Returns the stream that has work on the block, or null if none has.
  [[nodiscard]] const GpuStream* user_of(const Block& block) const;

  const Recording& trace_;
  std::vector<LabelId> tags_;  // By the trace's label.
  std::vector<Block> blocks_;
  std::array<std::size_t, kMemoryKinds.size()> live_bytes_{};
  Totals totals_;
  std::deque<GpuStream> streams_;  // The last one verifies the blocks that have no stream.
  std::optional<Verifier> verifier_;
  Pool pool_;  // It is last, so that it waits for the device before the verifier's memory goes.
};

}  // namespace warmpool::command
