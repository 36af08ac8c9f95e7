// Makes a trace's calls on a pool. For one thread at a time, which has the device's context.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "replay/replay.hpp"
#include "replay/verifier.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::command {

class ReplayCalls {
 public:
  ReplayCalls(const Recording& trace, const Gpu& gpu, const Settings& settings,
              ReplayReport& report);

  // Returns false if there was no call to make, since the block's allocation had failed.
  bool make(const RecordedEvent& event);
  // Frees what the trace left live, so that every pass starts alike.
  void end_pass();

  Pool& pool() { return pool_; }

 private:
  struct Block {
    void* address = nullptr;
    std::size_t bytes = 0;
    std::uint32_t stream = 0;
    bool pinned = false;
    bool live = false;  // Zero bytes are live at a null address.
  };

  Block take(const RecordedEvent& event);
  void give_back(const Block& block, std::uint32_t stream);
  void allocate(const RecordedEvent& event);
  void free(std::uint32_t index, std::uint32_t stream);
  // Blocks without a stream are verified on one of their own.
  [[nodiscard]] const GpuStream& stream_at(std::uint32_t stream) const {
    return stream == RecordedEvent::kNoStream ? streams_.back() : streams_[stream];
  }

  const Recording& trace_;
  ReplayReport& report_;
  std::vector<Block> blocks_;
  std::size_t live_bytes_ = 0;
  std::size_t pinned_live_bytes_ = 0;
  std::deque<GpuStream> streams_;
  std::optional<Verifier> verifier_;
  Pool pool_;  // Last, so that it waits for the device before the verifier's memory goes.
};

}  // namespace warmpool::command
