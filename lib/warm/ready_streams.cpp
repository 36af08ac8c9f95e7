#include "warm/ready_streams.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "warm/profile.hpp"

namespace warmpool {

using driver::api;

void ReadyStreams::notice_reset(const Arena& arena) {
  if (std::exchange(arena_, arena.serial()) == arena.serial()) return;
  lost_to_resets_.insert(lost_to_resets_.end(), streams_.begin(), streams_.end());
  streams_.clear();
}

Stream ReadyStreams::at(std::size_t index) {
  if (index >= Profile::kMostStreams) {
    fail(Code::invalid_value, formatted("there is no ready stream {}: a pool has at most {}", index,
                                        Profile::kMostStreams));
  }
  Arena& arena = arenas_.open();
  const std::lock_guard lock(mutex_);
  notice_reset(arena);
  while (streams_.size() <= index) {
    streams_.reserve(index + 1);
    const driver::Scope scope(arena.context().handle);
    CUstream handle = nullptr;
    driver::check(api().stream_create(&handle, CU_STREAM_NON_BLOCKING), "create a stream");
    try {
      streams_.push_back(detail::attach(device_, arena, handle));
    } catch (...) {
      api().stream_destroy(handle);
      throw;
    }
    most_.store(std::max(most(), streams_.size()), std::memory_order_relaxed);
  }
  return streams_[index];
}

std::vector<Stream> ReadyStreams::all() {
  const Arena& arena = arenas_.open();
  const std::lock_guard lock(mutex_);
  notice_reset(arena);
  return streams_;
}

void ReadyStreams::close() noexcept {
  if (process::cuda_is_gone()) return;
  for (const Stream stream : std::exchange(lost_to_resets_, {}))
    detail::detach(device_, arenas_, stream);
  for (const Stream stream : std::exchange(streams_, {})) {
    if (detail::detach(device_, arenas_, stream)) api().stream_destroy(stream.handle());
  }
}

}  // namespace warmpool
