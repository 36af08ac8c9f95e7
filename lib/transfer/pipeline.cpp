#include "transfer/pipeline.hpp"

#include "transfer/direct.hpp"
#include "transfer/rows.hpp"

namespace warmpool::transfer {
namespace {

// In both directions the threads have a second chunk open while the caller finishes one, so they
// go on while it talks to the driver.
class Pipeline {
 public:
  Pipeline(Direction direction, std::span<const Run> runs, const ChunkPlan& plan, std::byte* block,
           Marks& marks, CopyWorkers* workers)
      : slices_(direction, runs, plan, block),
        offer_(workers, slices_),
        direction_(direction),
        runs_(runs),
        plan_(plan),
        block_(block),
        marks_(marks) {}

  void to_device() {
    for (std::size_t chunk = 0; chunk < plan_.slots; ++chunk) slices_.open(chunk);
    offer_.announce();
    for (std::size_t chunk = 0; chunk < plan_.chunks; ++chunk) {
      if (const std::size_t next = chunk + 1; next >= plan_.slots && next < plan_.chunks) {
        open_after_transfer(next);
      }
      slices_.finish(chunk);
      queue(chunk);
      if (chunk + plan_.slots < plan_.chunks) marks_.set(plan_.slot_of(chunk));
    }
  }

  void to_host() {
    offer_.announce();  // The workers wake while the first chunk is on its way.
    const auto fetch = [&](std::size_t chunk) {
      queue(chunk);
      marks_.set(plan_.slot_of(chunk));
    };
    for (std::size_t chunk = 0; chunk < plan_.slots; ++chunk) fetch(chunk);
    open_after_transfer(0);
    for (std::size_t chunk = 0; chunk < plan_.chunks; ++chunk) {
      if (chunk + 1 < plan_.chunks) open_after_transfer(chunk + 1);
      slices_.finish(chunk);
      if (chunk + plan_.slots < plan_.chunks) fetch(chunk + plan_.slots);
    }
  }

 private:
  // Waits until the device is done with the chunk's slot.
  void open_after_transfer(std::size_t chunk) {
    marks_.wait(plan_.slot_of(chunk));
    slices_.open(chunk);
    offer_.announce();
  }

  // Runs that lie end to end on the device go as one copy.
  void queue(std::size_t chunk) {
    Run copy{.host = block_ + plan_.place_of(plan_.begin_of(chunk))};
    const auto flush = [&] {
      if (copy.bytes == 0) return;
      driver::check(queue_copy(direction_, copy.host, copy.device, copy.bytes, marks_.stream()),
                    action_of(direction_));
      copy = {.host = copy.host + copy.bytes};
    };
    for_each_part(runs_, plan_.begin_of(chunk), plan_.end_of(chunk),
                  [&](const Run& run, Bytes offset, Bytes bytes) {
                    if (!run.continues) flush();
                    if (run.rows.width != 0) {
                      queue_rows(direction_, run, offset, bytes, copy.host, marks_.stream());
                      copy.host += bytes;
                      return;
                    }
                    if (copy.bytes == 0) copy.device = run.device + offset;
                    copy.bytes += bytes;
                  });
    flush();
  }

  Slices slices_;
  const CopyWorkers::Offer offer_;
  const Direction direction_;
  const std::span<const Run> runs_;
  const ChunkPlan& plan_;
  std::byte* const block_;
  Marks& marks_;
};

}  // namespace

void stage(Direction direction, std::span<const Run> runs, const ChunkPlan& plan, std::byte* block,
           Marks& marks, CopyWorkers* workers) {
  Pipeline pipeline(direction, runs, plan, block, marks, workers);
  if (direction == Direction::to_device) {
    pipeline.to_device();
  } else {
    pipeline.to_host();
  }
}

}  // namespace warmpool::transfer
