#include "transfer/pipeline.hpp"

#include "transfer/direct.hpp"

namespace warmpool::transfer {
namespace {

// In both directions the threads have a second chunk open while the caller finishes one, so they
// go on while it talks to the driver.
class Pipeline {
 public:
  Pipeline(Direction direction, std::span<const Run> runs, const Ring& ring, std::byte* block,
           Marks& marks, CopyWorkers* workers)
      : slices_(direction, runs, ring, block),
        offer_(workers, slices_),
        direction_(direction),
        runs_(runs),
        ring_(ring),
        block_(block),
        marks_(marks) {}

  void to_device() {
    for (std::size_t chunk = 0; chunk < ring_.slots; ++chunk) slices_.open(chunk);
    offer_.announce();
    for (std::size_t chunk = 0; chunk < ring_.chunks; ++chunk) {
      if (const std::size_t next = chunk + 1; next >= ring_.slots && next < ring_.chunks) {
        open_after_transfer(next);
      }
      slices_.finish(chunk);
      queue(chunk);
      if (chunk + ring_.slots < ring_.chunks) marks_.set(ring_.slot_of(chunk));
    }
  }

  void to_host() {
    offer_.announce();  // The workers wake while the first chunk is on its way.
    const auto fetch = [&](std::size_t chunk) {
      queue(chunk);
      marks_.set(ring_.slot_of(chunk));
    };
    for (std::size_t chunk = 0; chunk < ring_.slots; ++chunk) fetch(chunk);
    open_after_transfer(0);
    for (std::size_t chunk = 0; chunk < ring_.chunks; ++chunk) {
      if (chunk + 1 < ring_.chunks) open_after_transfer(chunk + 1);
      slices_.finish(chunk);
      if (chunk + ring_.slots < ring_.chunks) fetch(chunk + ring_.slots);
    }
  }

 private:
  // Waits until the device is done with the chunk's slot.
  void open_after_transfer(std::size_t chunk) {
    marks_.wait(ring_.slot_of(chunk));
    slices_.open(chunk);
    offer_.announce();
  }

  // Runs that lie end to end on the device go as one copy.
  void queue(std::size_t chunk) {
    Run copy{.host = block_ + ring_.place_of(ring_.begin_of(chunk))};
    const auto flush = [&] {
      driver::check(queue_copy(direction_, copy.host, copy.device, copy.bytes, marks_.stream()),
                    action_of(direction_));
      copy = {.host = copy.host + copy.bytes};
    };
    for_each_part(runs_, ring_.begin_of(chunk), ring_.end_of(chunk),
                  [&](const Run& run, Bytes offset, Bytes bytes) {
                    if (copy.bytes != 0 && !run.continues) flush();
                    if (copy.bytes == 0) copy.device = run.device + offset;
                    copy.bytes += bytes;
                  });
    flush();
  }

  Slices slices_;
  const CopyWorkers::Offer offer_;
  const Direction direction_;
  const std::span<const Run> runs_;
  const Ring& ring_;
  std::byte* const block_;
  Marks& marks_;
};

}  // namespace

void stage(Direction direction, std::span<const Run> runs, const Ring& ring, std::byte* block,
           Marks& marks, CopyWorkers* workers) {
  Pipeline pipeline(direction, runs, ring, block, marks, workers);
  if (direction == Direction::to_device) {
    pipeline.to_device();
  } else {
    pipeline.to_host();
  }
}

}  // namespace warmpool::transfer
