// Staging a copy that a program has asked of the driver, with the driver's order and blocking.
#include "base/log.hpp"
#include "base/process/threads.hpp"
#include "transfer/direct.hpp"
#include "transfer/pipeline.hpp"
#include "transfer/stager.hpp"
#include "transfer/staging_block.hpp"
#include "transfer/worth_staging.hpp"

namespace warmpool {
namespace {

// Nobody has asked for staging here, so it must gain clearly.
constexpr unsigned kFewestUnaskedThreads = 4;

// About a seventh of the time that the driver takes for the copy.
std::chrono::nanoseconds patience_for(Bytes bytes) {
  constexpr Bytes kBytesPerNanosecond = 100;
  return std::chrono::microseconds(20) +
         std::chrono::nanoseconds(static_cast<std::int64_t>(bytes / kBytesPerNanosecond));
}

bool is_usable(CUstream stream, CUcontext context) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver::api().stream_is_capturing(stream, &status) == CUDA_SUCCESS &&
         status == CU_STREAM_CAPTURE_STATUS_NONE &&
         StreamRef::of(stream, context).context == context;
}

// Earlier work may be a host function that writes the source, so a synchronous copy waits for it.
void wait_for_earlier_work(transfer::Marks& marks) {
  // This wait sleeps if the program's context is set to, which a wait for an event does not.
  driver::check(driver::api().stream_synchronize(marks.stream()), "wait for a stream");
  // Only something that is queued follows the legacy stream's work.
  if (marks.stream() != CU_STREAM_LEGACY) marks.catch_up();
}

// Earlier work may be waiting for the caller, so an asynchronous copy is staged only once there is
// none. To the host, the driver copies one byte first: where it waits for such a copy, the stream
// is then idle.
bool has_no_earlier_work(Direction direction, const transfer::Run& first, Bytes bytes,
                         transfer::Marks& marks) {
  if (direction == Direction::to_host) {
    driver::check(transfer::queue_copy(direction, first.host, first.device, 1, marks.stream()),
                  transfer::action_of(direction));
  }
  return marks.catch_up_within(patience_for(bytes));
}

}  // namespace

bool Stager::stand_in(Direction direction, const transfer::Box& box, CUstream stream, bool async) {
  CUcontext context = driver::current_context();
  const int ordinal = device_.ordinal();
  if (box.bytes() < smallest_staged(direction) || !has_threads_for(direction) ||
      !transfer::is_plain(box, context, ordinal) || !is_usable(stream, context) ||
      uses_host_page_tables(driver::Context{.device = ordinal})) {
    return false;
  }
  const std::vector<transfer::Run> runs = transfer::runs_of(box);
  if (runs.empty() || !is_started_for(box.bytes())) return false;

  const driver::Scope relaxed(nullptr);
  transfer::Marks marks(stream, &device_memory_.arenas().open().events());
  if (!async) {
    wait_for_earlier_work(marks);
  } else if (!has_no_earlier_work(direction, runs.front(), box.bytes(), marks)) {
    return false;
  }
  const transfer::StagingBlock block(pinned_, box.bytes(), marks,
                                     transfer::StagingBlock::Waits::never);
  if (block.data() == nullptr) return false;
  needed_.store(true, std::memory_order_relaxed);
  transfer::stage(direction, runs, block.plan(), block.data(), marks, &workers());
  // The driver leaves far less in flight than a staging block holds, and with SYNC_MEMOPS nothing.
  if (!async && direction == Direction::to_device) marks.catch_up();
  return true;
}

bool Stager::has_threads_for(Direction direction) {
  const std::size_t fewest =
      device_.settings.copy_threads ? fewest_threads(direction) : kFewestUnaskedThreads;
  const std::lock_guard lock(mutex_);
  // Workers inherit the cores of the thread that starts them, so a bound thread starts none.
  return (workers_ ? workers_->size() + 1 : threads_to_start()) >= fewest;
}

bool Stager::is_started_for(Bytes bytes) {
  if (was_needed()) return true;
  const Bytes earlier = offered_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  if (earlier + bytes >= kBytesThatRepayTheStart) {
    wait_for_start();
    return true;
  }
  if (earlier >= kBytesBeforeTheStart) start_in_background();
  return false;
}

void Stager::start_in_background() {
  const std::unique_lock lock(starter_mutex_, std::try_to_lock);
  if (!lock || started_.valid()) return;
  // Taken here, where the context is known to be alive. A reset then waits for the thread.
  auto unhalted = std::make_shared<Halts::Unhalted>(device_.halts);
  if (!*unhalted) return;
  const auto done = std::make_shared<std::promise<void>>();
  std::future<void> started = done->get_future();
  // Detached, because the preload's pools are never closed and nobody would join it.
  process::start_lasting_thread("stage", [this, done, unhalted = std::move(unhalted)]() mutable {
    start();
    unhalted.reset();
    done->set_value();
  }).detach();
  started_ = std::move(started);
}

void Stager::start() noexcept {
  const process::BackgroundWork work;
  if (!work) return;
  try {
    workers();
    void* const block = pinned_.borrow(transfer::ChunkPlan::kLargest, Effort::no_wait);
    if (block == nullptr) return;
    pinned_.deallocate_unused(block);
    needed_.store(true, std::memory_order_relaxed);
  } catch (...) {
    log::write_current_exception(LogLevel::info);  // The driver goes on copying.
  }
}

void Stager::wait_for_start() noexcept {
  const std::lock_guard lock(starter_mutex_);
  if (started_.valid()) started_.wait();
}

}  // namespace warmpool
