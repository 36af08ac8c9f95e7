#include "allocator.hpp"

#include "capture_start.hpp"
#include "forks.hpp"
#include "lasting_state.hpp"

namespace warmpool::python {
namespace {

void delete_block(void* data) { Allocator::installed->raw_delete(data); }

Block request_on_current_stream(size_t bytes) {
  const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream();
  return {nullptr, bytes, stream.device_index(), stream.stream(), is_external(stream)};
}

}  // namespace

void Allocator::init(int devices) {
  native_.init(devices);
  if (tracker_) return;
  for (int index = 0; index < devices; ++index) {
    devices_.emplace_back(native_, bridge_, static_cast<DeviceIndex>(index));
  }
  tracker_.emplace(runtime_, devices);
  watch_for_forks();
}

Allocator::Device& Allocator::of(int device) {
  TORCH_CHECK(device >= 0 && static_cast<size_t>(device) < devices_.size(),
              "warmpool: there is no device ", device, ", or PyTorch has not started CUDA");
  return devices_[static_cast<size_t>(device)];
}

void Allocator::enable(bool value) {
  TORCH_CHECK(value, "warmpool: caching cannot be turned off here\n  set WARMPOOL_CHECK=1 instead");
}

c10::DataPtr Allocator::allocate(size_t bytes) {
  Block request = request_on_current_stream(bytes);
  void* const data = take(request);
  return {data, data, &delete_block, {c10::kCUDA, static_cast<DeviceIndex>(request.device)}};
}

c10::DeleterFnPtr Allocator::raw_deleter() const { return &delete_block; }

void* Allocator::raw_alloc(size_t bytes) {
  Block request = request_on_current_stream(bytes);
  return take(request);
}

void* Allocator::raw_alloc_with_stream(size_t bytes, cudaStream_t stream) {
  Block request = request_on_current_stream(bytes);
  if (request.stream != stream) request.stream_may_end = stream != nullptr;
  request.stream = stream;
  return take(request);
}

void* Allocator::take(Block& block) {
  if (block.bytes != 0) {
    block.stack = history_.trace().stack_for(RecordContext::STATE);
    if (!try_to_take(block)) take_after_shortage(block);
    if (history_.is_on()) tell_history_of_reserved(block.device);
  }
  is_searching_ = false;
  return block.data;
}

bool Allocator::try_to_take(Block& block) {
  try {
    take_once(block, true);
    return true;
  } catch (const c10::OutOfMemoryError&) {
    return false;
  }
}

// Python code runs here, so no exception is being handled meanwhile: Python ends a daemon thread by
// unwinding its stack, which would abort the process then.
void Allocator::take_after_shortage(Block& block) {
  ++of(block.device).retries;
  const bool will_retry = is_searching_;
  bridge_.relieve_shortage();
  is_searching_ = will_retry;
  std::exception_ptr refusal;
  try {
    return take_once(block, will_retry);
  } catch (const c10::OutOfMemoryError&) {
    refusal = std::current_exception();
  }
  tell_of_shortage(block);
  std::rethrow_exception(refusal);
}

void Allocator::take_once(Block& block, bool will_retry) {
  Device& device = of(block.device);
  if (!device.used.load(std::memory_order_relaxed)) {
    // torch.compile records a graph again whenever a static input, such as a new cache of keys and
    // values, has another address. An older owner of the pool refuses this, and still serves.
    static_cast<void>(bridge_.repeat_addresses(block.device));
    device.used = true;
  }
  if (device.pools.any_routes()) {
    block.data = device.pools.allocate(block.bytes, block.stream, will_retry);
    if (block.data != nullptr) return count_private_pools();
    end_failed_captures(block.device);
  }
  const bool leaves_region =
      bridge_.current_region() != nullptr && LastingState::is_being_allocated(block.bytes);
  const auto allocate_block = leaves_region ? bridge_.allocate_in_no_region : bridge_.allocate;
  check(allocate_block(block.device, block.bytes, block.stream, will_retry, &block.data));
  tracker_->add(block, [&](const Block& added) {
    if (history_.is_on()) history_.allocated(added);
  });
  if (c10::memoryProfilingEnabled()) tell_profiler(block, 1);
}

void Allocator::raw_delete(void* data) {
  if (data == nullptr || in_forked_child) return;
  const Stack stack = history_.trace().stack_for(RecordContext::ALL);
  const auto tell_history = [&](const Block& block) {
    if (history_.is_on()) history_.freed(block, stack);
  };
  if (const auto block = tracker_ ? tracker_->free(data, tell_history) : std::nullopt) {
    if (c10::memoryProfilingEnabled()) tell_profiler(*block, -1);
    return;
  }
  native_.raw_delete(data);
  count_private_pools();
}

std::optional<Block> Allocator::find(const void* data) {
  return tracker_ ? tracker_->find(const_cast<void*>(data)) : std::nullopt;
}

void Allocator::recordStream(const c10::DataPtr& block, c10::cuda::CUDAStream stream) {
  void* const data = block.get();
  if (data == nullptr) return;
  const OnDevice scope(stream.device_index(), stream.stream());
  if (const std::optional<Block> own = tracker_->note_use(data, stream.stream())) {
    if (own->stream != stream.stream() || own->device != stream.device_index()) {
      check(bridge_.record_use(own->device, data, stream.stream()));
    }
  } else if (block.get_deleter() == &delete_block || block.get_deleter() == native_.raw_deleter()) {
    // PyTorch's allocator ignores a pointer with another's deleter.
    c10::DataPtr as_native(data, nullptr, native_.raw_deleter(), block.device());
    native_.recordStream(as_native, stream);
  } else if (bridge_.owns(data)) {
    // Another framework's block, which came by DLPack.
    check(bridge_.record_use(block.device().index(), data, stream.stream()));
  }
}

void Allocator::emptyCache(MempoolId_t pool) {
  for (int device = 0; device < device_count(); ++device) {
    if (of(device).used) of(device).reserve.read();  // The last chance to see a peak.
    end_failed_captures(device);
  }
  native_.emptyCache(pool);
  // cuDNN's search calls this in captures too, where PyTorch's own gives nothing back.
  const bool trims = pool == MempoolId_t{0, 0} && !uses_private_pools();
  for (int device = 0; device < device_count(); ++device) {
    if (!of(device).used) continue;
    if (trims && !keeps_memory_for_capture(device)) check(bridge_.trim(device, false));
    if (history_.is_on()) tell_history_of_reserved(device);
  }
}

// See Note [Emptying the cache for a capture].
bool Allocator::keeps_memory_for_capture(int device) {
  return is_starting_capture &&
         getMemoryInfo(static_cast<DeviceIndex>(device)).first >= kRoomForAGraph;
}

// Frees the tensors that other processes have let go of, and the pools of graphs that are gone.
void Allocator::free_what_waits() {
  if (!tracker_ || in_forked_child) return;
  auto* const callbacks = c10::FreeCudaMemoryCallbacksRegistry();
  for (const std::string& key : callbacks->Keys()) callbacks->Create(key)->Execute();
  tracker_->stop_waiting_for_captures();
  pinned_.stop_waiting_for_captures();
  native_.emptyCache({0, 0});
}

bool Allocator::uses_private_pools() {
  return std::any_of(devices_.begin(), devices_.end(),
                     [](Device& device) { return device.pools.is_in_use(); });
}

// The pool learns of the loan from Python. Its free may fence that stream too.
void Allocator::lend(void* data, cudaStream_t stream) {
  if (tracker_) tracker_->note_use(data, stream);
}

}  // namespace warmpool::python
