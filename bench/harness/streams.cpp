#include "harness/streams.hpp"

#include "harness/device.hpp"

namespace warmpool::bench {

Event::Event() {
  check(cudaEventCreateWithFlags(&handle_, cudaEventDisableTiming), "cudaEventCreateWithFlags");
}

void Event::record(cudaStream_t stream) const {
  check(cudaEventRecord(handle_, stream), "cudaEventRecord");
}

void Event::precede(cudaStream_t stream) const {
  check(cudaStreamWaitEvent(stream, handle_, 0), "cudaStreamWaitEvent");
}

void Event::wait() const { check(cudaEventSynchronize(handle_), "cudaEventSynchronize"); }

Streams::Streams(const Trial& trial, std::size_t count, Forecast forecast)
    : allocator_(trial.contender.make(forecast)),
      lanes_(open_lanes(*allocator_, count)),
      handles_(count),
      marks_(count) {
  for (std::size_t i = 0; i < count; ++i) handles_[i] = stream_at(i);
}

Block Streams::allocate(Meter& meter, std::size_t stream, std::size_t bytes) const {
  return {meter.allocate(*lanes_[stream], bytes), bytes, stream};
}

void Streams::deallocate(Meter& meter, std::size_t stream, const Block& block) const {
  Lane& lane = *lanes_[stream];
  if (stream == block.stream) {
    meter.deallocate(lane, block.address, block.bytes);
  } else {
    meter.time_free(block.bytes, [&] { lane.deallocate_foreign(block.address, block.bytes); });
  }
}

void Streams::deallocate_used_by(Meter& meter, std::size_t user, const Block& block) const {
  Lane& own = *lanes_[block.stream];
  Lane& other = *lanes_[user];
  meter.time_free(block.bytes, [&] { own.deallocate_used_by(other, block.address, block.bytes); });
}

void Streams::write(std::size_t stream, const Block& block, std::size_t bytes) const {
  check(cudaMemsetAsync(block.address, 0, bytes, handles_[stream]), "cudaMemsetAsync");
}

void Streams::finish(std::size_t stream) const {
  check(cudaStreamSynchronize(handles_[stream]), "cudaStreamSynchronize");
}

}  // namespace warmpool::bench
