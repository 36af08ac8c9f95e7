#include "transfer/stager.hpp"

#include <tuple>

#include "base/control_groups.hpp"
#include "base/failure.hpp"
#include "base/process/threads.hpp"
#include "transfer/direct.hpp"
#include "transfer/pipeline.hpp"
#include "transfer/staging_block.hpp"
#include "transfer/worth_staging.hpp"

namespace warmpool {
namespace {

using transfer::action_of;
using transfer::CopyWorkers;
using transfer::Marks;

// More threads than this copy no faster: the memory's bandwidth is the limit.
constexpr unsigned kMostThreads = 8;

// Packing needs no workers: it saves the driver's cost for each pageable copy.
constexpr std::size_t kFewestPackedRuns = 8;
constexpr Bytes kLargestPackedAverage = 32 * kKiB;

void refuse_capture(Direction direction, CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = driver::api().stream_is_capturing(stream, &status);
  const auto cannot = [&] { return std::string("cannot ") + action_of(direction); };
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
    fail(static_cast<Code>(result),
         cannot() +
             ": the legacy stream would break a blocking stream's capture\n  use another stream");
  }
  driver::check(result, "use the stream");
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) return;
  fail(static_cast<Code>(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
       cannot() +
           ": the stream is being captured, and a graph cannot repeat the host's part\n"
           "  capture a cudaMemcpyAsync of pinned memory instead");
}

}  // namespace

void Stager::copy(Direction direction, std::span<const Copy> pieces, Stream stream) {
  if (!transfer::check_pieces(direction, pieces)) return;
  Arena& arena = device_memory_.arenas().open();
  detail::refuse_if_ended(device_, arena, stream);
  const StreamRef ref = StreamRef::of(stream.handle(), arena.context().handle);
  const driver::Scope scope(ref.context);
  refuse_capture(direction, ref.handle);

  const transfer::Route route = transfer::find_route(direction, pieces);
  // Such a device is fast at pageable memory too, and may reach it after the driver has returned.
  const bool reaches_pageable = uses_host_page_tables(arena.context());
  Marks marks(ref.handle, ref.context == arena.context().handle ? &arena.events() : nullptr);
  if (!route.pageable.empty() &&
      (reaches_pageable || !stage_if_faster(direction, route.pageable, marks))) {
    // Otherwise the driver has read a pageable source by the time it returns.
    const bool wait = reaches_pageable || direction == Direction::to_host;
    transfer::copy_directly(direction, route.pageable, wait, marks);
  }
  if (!route.pinned.empty()) transfer::copy_directly(direction, route.pinned, true, marks);
}

bool Stager::stage_if_faster(Direction direction, Runs runs, Marks& marks) {
  const Bytes total = transfer::bytes_of(runs);
  CopyWorkers* const helpers = total >= smallest_staged(direction) ? &workers() : nullptr;
  const bool shared = helpers != nullptr && helpers->size() + 1 >= fewest_threads(direction);
  const bool packed =
      runs.size() >= kFewestPackedRuns && total / runs.size() <= kLargestPackedAverage;
  return (shared || packed) && stage(direction, runs, marks, helpers);
}

bool Stager::stage(Direction direction, Runs runs, Marks& marks, CopyWorkers* helpers) {
  const transfer::StagingBlock block(pinned_, transfer::bytes_of(runs), marks);
  if (block.data() == nullptr) return false;
  needed_.store(true, std::memory_order_relaxed);
  transfer::stage(direction, runs, block.plan(), block.data(), marks, helpers);
  return true;
}

bool Stager::uses_host_page_tables(const driver::Context& context) {
  int uses = host_page_tables_.load(std::memory_order_relaxed);
  if (uses < 0) {
    uses = context.attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
    host_page_tables_.store(uses, std::memory_order_relaxed);
  }
  return uses != 0;
}

CopyWorkers& Stager::workers() {
  const std::lock_guard lock(mutex_);
  if (!workers_) workers_ = std::make_unique<CopyWorkers>(std::max(threads_to_start(), 1U) - 1);
  return *workers_;
}

unsigned Stager::threads_to_start() const {
  if (const std::optional<unsigned> named = device_.settings.copy_threads) return *named;
  // The quota is read once, because a copy that goes to the driver must not pay for reading files.
  static const unsigned quota = control_groups::cpu_quota().value_or(kMostThreads);
  return std::min({kMostThreads, process::usable_cores(), quota});
}

void Stager::close() noexcept {
  // A forked child has no threads to join, and their locks may be held for ever.
  if (process::forked()) {
    std::ignore = workers_.release();
    return;
  }
  wait_for_start();
  workers_.reset();
}

}  // namespace warmpool
