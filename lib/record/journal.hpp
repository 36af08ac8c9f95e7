#pragma once

#include <cstdint>
#include <memory>

#include "heap/stamp.hpp"
#include "record/labels.hpp"
#include "record/pausable_blocks.hpp"
#include "record/retry.hpp"
#include "record/trace/recorder.hpp"

namespace warmpool {

// Passes one arena's events to the recorder, whose header says when each event is due. A journal
// does nothing until it is opened, which happens before another thread can see the arena.
class Journal {
 public:
  using Op = RecordedEvent::Op;
  static constexpr std::uint64_t kNoStream = recorder::Event::kNoStream;

  void open(std::uint16_t pool) noexcept {
    pool_ = pool;
    open_ = true;
  }
  [[nodiscard]] bool is_open() const noexcept { return open_; }

  // For a region's arena, which calls `make_pausable` before `open`.
  void make_pausable() { pausable_ = std::make_shared<PausableBlocks>(); }
  void pause() const noexcept { pausable_->pause(); }
  void resume() const noexcept { pausable_->resume(); }

  // A null address stands for an allocation that ran out of memory.
  [[nodiscard]] recorder::Event allocation(Extent requested, std::uint64_t stream,
                                           std::uint64_t nanoseconds = 0,
                                           LabelId label = labels::current.label()) const noexcept {
    return {.op = requested.begin != Address::null ? Op::allocate : Op::failure,
            .pool = pool_,
            .label = static_cast<std::uint32_t>(label),
            .address = number(requested.begin),
            .bytes = requested.size,
            .stream = stream,
            .took_nanoseconds = nanoseconds};
  }
  [[nodiscard]] recorder::Event free(Address block, std::uint64_t stream) const noexcept {
    return {.op = Op::free, .pool = pool_, .address = number(block), .stream = stream};
  }

  void allocated(Extent requested, std::uint64_t stream, std::uint64_t nanoseconds = 0,
                 LabelId label = labels::current.label()) const noexcept {
    if (!open_ || (requested.begin == Address::null && retry::is_expected())) return;
    note_block(allocation(requested, stream, nanoseconds, label));
  }
  void freed(Address block, std::uint64_t stream = kNoStream) const noexcept {
    if (open_) note_block(free(block, stream));
  }
  void last_free_took(std::uint64_t nanoseconds) const noexcept {
    if (!open_) return;
    pausable_ ? pausable_->last_free_took(nanoseconds) : recorder::last_free_took(nanoseconds);
  }

  void works_under(const Conditions& conditions) const noexcept {
    if (open_) recorder::set_conditions(pool_, conditions);
  }

  void reserved(Extent range) const noexcept { note(Op::reserve, range); }
  void released(Extent range) const noexcept { note(Op::release, range); }

 private:
  void note_block(const recorder::Event& event) const noexcept {
    pausable_ ? pausable_->record(event) : recorder::record(event);
  }

  void note(Op op, Extent range) const noexcept {
    if (!open_) return;
    recorder::record(
        {.op = op, .pool = pool_, .address = number(range.begin), .bytes = range.size});
  }

  bool open_ = false;
  std::uint16_t pool_ = 0;
  std::shared_ptr<PausableBlocks> pausable_;
};

}  // namespace warmpool
