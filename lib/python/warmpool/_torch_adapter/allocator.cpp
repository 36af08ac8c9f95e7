#include "allocator.hpp"

#include <pthread.h>

namespace warmpool::python {
namespace {

// Never destroyed: tensors outlive every static object.
Allocator* installed = nullptr;

// Frees do nothing in a forked child. A DataLoader's worker may collect its parent's tensors, and a
// lock may be held there for ever.
bool in_forked_child = false;

void delete_block(void* data) { installed->raw_delete(data); }

// For a stream that PyTorch did not create, its id is its handle.
bool is_external(c10::cuda::CUDAStream stream) {
  return stream.id() != 0 && stream.id() == reinterpret_cast<c10::StreamId>(stream.stream());
}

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
  pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });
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
  const Block request = request_on_current_stream(bytes);
  void* const data = take(request);
  return {data, data, &delete_block, {c10::kCUDA, static_cast<DeviceIndex>(request.device)}};
}

c10::DeleterFnPtr Allocator::raw_deleter() const { return &delete_block; }

void* Allocator::raw_alloc(size_t bytes) { return take(request_on_current_stream(bytes)); }

void* Allocator::raw_alloc_with_stream(size_t bytes, cudaStream_t stream) {
  Block request = request_on_current_stream(bytes);
  if (request.stream != stream) request.stream_may_end = stream != nullptr;
  request.stream = stream;
  return take(request);
}

void* Allocator::take(Block block) {
  if (block.bytes == 0) return nullptr;
  std::string refusal;
  if (void* data = try_to_take(block, refusal)) return data;
  ++of(block.device).retries;
  bridge_.relieve_shortage();
  if (void* data = try_to_take(block, refusal)) return data;
  refuse(block, refusal);
}

void* Allocator::try_to_take(Block block, std::string& refusal) {
  Device& device = of(block.device);
  if (!device.used.load(std::memory_order_relaxed)) device.used = true;
  if (device.pools.takes(block.stream)) {
    try {
      void* const data = native_.raw_alloc_with_stream(block.bytes, block.stream);
      count_private_pools();
      return data;
    } catch (const c10::OutOfMemoryError& error) {
      refusal = error.what_without_backtrace() + std::string("\n") + bridge_.last_error();
      return nullptr;
    }
  }
  const int code = bridge_.allocate(block.device, block.bytes, block.stream, &block.data);
  if (code == kOutOfMemory) {
    refusal = bridge_.last_error();
    return nullptr;
  }
  check(code);
  tracker_->add(block);
  if (c10::memoryProfilingEnabled()) tell_profiler(block, 1);
  return block.data;
}

void Allocator::refuse(const Block& block, const std::string& refusal) {
  ++of(block.device).refusals;
  std::unique_lock lock(mutex_);
  const std::vector<caching::OutOfMemoryObserver> observers = observers_;
  lock.unlock();
  for (const caching::OutOfMemoryObserver& observer : observers) {
    const auto [free, total] = getMemoryInfo(static_cast<DeviceIndex>(block.device));
    observer(block.device, block.bytes, total, free);
  }
  // Libraries that look for a batch size recognise the error by its first words.
  C10_THROW_ERROR(OutOfMemoryError, "CUDA out of memory. " + refusal);
}

void Allocator::raw_delete(void* data) {
  if (data == nullptr || in_forked_child) return;
  if (const std::optional<Block> block = tracker_ ? tracker_->free(data) : std::nullopt) {
    if (c10::memoryProfilingEnabled()) tell_profiler(*block, -1);
    return;
  }
  native_.raw_delete(data);
  count_private_pools();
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
  for (int device = 0; device < static_cast<int>(devices_.size()); ++device) {
    if (of(device).used) read_figures(device);  // The last chance to see a peak.
  }
  native_.emptyCache(pool);
  // cuDNN's search calls this in captures too, where PyTorch's own gives nothing back.
  if (pool != MempoolId_t{0, 0} || any_routes()) return;
  for (int device = 0; device < static_cast<int>(devices_.size()); ++device) {
    if (of(device).used) check(bridge_.trim(device));
  }
}

// Frees the tensors that other processes have let go of, and the pools of graphs that are gone.
void Allocator::free_what_waits() {
  if (!tracker_ || in_forked_child) return;
  auto* const callbacks = c10::FreeCudaMemoryCallbacksRegistry();
  for (const std::string& key : callbacks->Keys()) callbacks->Create(key)->Execute();
  tracker_->stop_waiting_for_captures();
  native_.emptyCache({0, 0});
}

bool Allocator::any_routes() const {
  return std::any_of(devices_.begin(), devices_.end(),
                     [](const Device& device) { return device.pools.any_routes(); });
}

void Allocator::lend(void* data, cudaStream_t stream) {
  if (tracker_) tracker_->lend(data, stream);
}

void Allocator::attachOutOfMemoryObserver(caching::OutOfMemoryObserver observer) {
  const std::lock_guard lock(mutex_);
  observers_.push_back(std::move(observer));
}

// What Python calls. The functions that return text give null for success, or the reason for their
// failure.
#pragma GCC visibility push(default)

extern "C" const char* warmpool_torch_install(const Bridge* bridge) {
  caching::CUDAAllocator* const native = caching::get();
  if (native->name() != "native") {
    return "PyTorch has been given another allocator\n  remove the backend from "
           "PYTORCH_ALLOC_CONF, or the call of change_current_allocator";
  }
  if (native->initialized()) {
    return "PyTorch has already started CUDA with its own allocator\n  call install() earlier";
  }
  installed = new Allocator(*native, *bridge);
  caching::allocator.store(installed);
  c10::SetAllocator(c10::kCUDA, installed, UINT8_MAX);  // The highest priority.
  return nullptr;
}

// Safe at any time, since every other call still reaches the same allocator.
extern "C" void warmpool_torch_accept_tensors(const Bridge* bridge) {
  static Importer* const importer = new Importer(*caching::get(), *bridge);
  caching::allocator.store(importer);
}

extern "C" void warmpool_torch_lend(void* data, cudaStream_t stream) {
  installed->lend(data, stream);
}

extern "C" const char* warmpool_torch_free_what_waits() {
  static thread_local std::string failure;
  try {
    installed->free_what_waits();
    return nullptr;
  } catch (const std::exception& error) {
    return (failure = error.what()).c_str();
  }
}

#pragma GCC visibility pop

}  // namespace warmpool::python
