// Doing once, ahead of time, all that a first copy would.
#include "base/log.hpp"
#include "pool/region/named_region.hpp"
#include "transfer/direct.hpp"
#include "transfer/stager.hpp"

namespace warmpool {
namespace {

using driver::api;

constexpr Bytes kRehearsedBytes = 4 * kKiB;

struct DestroyStream {
  void operator()(CUstream stream) const noexcept { api().stream_destroy(stream); }
};

}  // namespace

void Stager::warm_up(bool reserve) {
  Arena& arena = device_memory_.arenas().open();
  const driver::Scope scope(arena.context().handle);
  if (!uses_host_page_tables(arena.context())) {
    workers();
    needed_.store(true, std::memory_order_relaxed);
    if (reserve) reserve_ring();
  }

  // A stream of its own, so that it neither waits for the program's work nor meets its captures.
  CUstream stream = nullptr;
  driver::check(api().stream_create(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  const std::unique_ptr<CUstream_st, DestroyStream> owned(stream);
  const OutsideRegions outside;
  void* const block = device_memory_.allocate(kRehearsedBytes);
  try {
    rehearse(arena, block, stream);
  } catch (...) {
    device_memory_.deallocate(block, stream);
    throw;
  }
  device_memory_.deallocate(block, stream);
}

void Stager::reserve_ring() {
  try {
    Arena& arena = pinned_.arenas().open();
    const Bytes reserved = arena.stats().reserved_bytes;
    // A warm-up that is repeated adds nothing.
    if (reserved != 0 && reserved == reserved_after_warm_up_.load(std::memory_order_relaxed))
      return;
    arena.reserver.reserve_as_before(*detail::KindPool::streamless_lane(arena),
                                     {reserved + transfer::ChunkPlan::kLargest});
    reserved_after_warm_up_.store(arena.stats().reserved_bytes, std::memory_order_relaxed);
  } catch (const OutOfMemory&) {
    log::write_current_exception(LogLevel::info);  // Copies do with what there is.
  }
}

void Stager::rehearse(Arena& arena, void* block, CUstream stream) {
  const CUdeviceptr device = number(address_of(block));
  driver::check(api().memset_d8_async(device, 0, kRehearsedBytes, stream), "fill a block");
  transfer::Marks marks(stream, &arena.events());
  for (std::size_t mark = 0; mark < transfer::Marks::kCount; ++mark) marks.set(mark);

  std::vector<std::byte> host(kRehearsedBytes);
  const std::array runs{transfer::Run{host.data(), device, host.size()}};
  for (const Direction direction : {Direction::to_device, Direction::to_host}) {
    transfer::copy_directly(direction, runs, true, marks);
    if (!uses_host_page_tables(arena.context())) stage(direction, runs, marks, &workers());
  }
}

}  // namespace warmpool
