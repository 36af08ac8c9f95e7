#include "replay/gpu.hpp"

#include "term/exit_status.hpp"
#include "warmpool/error.hpp"

namespace warmpool::command {
namespace {

using driver::api;
using driver::check;

std::optional<std::size_t> granularity_of(CUdevice device) {
  int supported = 0;
  check(api().device_get_attribute(&supported,
                                   CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device),
        "read a device attribute");
  if (supported == 0) return std::nullopt;

  CUmemAllocationProp memory{};
  memory.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  memory.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  memory.location.id = device;
  std::size_t granularity = 0;
  check(api().mem_get_granularity(&granularity, &memory, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
        "read the granularity of virtual memory");
  return granularity;
}

DeviceFacts facts_of(int ordinal) {
  CUdevice device = 0;
  check(api().device_get(&device, ordinal), "find the device");
  std::size_t total_bytes = 0;
  check(api().device_total_mem(&total_bytes, device), "read the device's size");
  return {ordinal, driver::device_name(device), total_bytes, granularity_of(device)};
}

}  // namespace

Gpu::Gpu(const Settings& settings, int ordinal) : ordinal_(ordinal) {
  try {
    driver_ = driver::load(settings.driver);
    context_ = driver::Context::retain(ordinal);
  } catch (const Error& error) {
    const char* hint = driver_.devices > 0 ? "" : "\n  to run this without a GPU, use --sim";
    throw Failure(ExitStatus::no_gpu, error.what() + std::string(hint));
  }
  current_.emplace(context_.handle);
}

Gpu::~Gpu() {
  current_.reset();
  context_.release();
}

void Gpu::make_current() const {
  check(api().ctx_push(context_.handle), "make the context current");
}

DeviceFacts Gpu::facts() const { return facts_of(ordinal_); }

std::vector<DeviceFacts> Gpu::all_devices() const {
  std::vector<DeviceFacts> devices;
  devices.reserve(static_cast<std::size_t>(driver_.devices));
  for (int ordinal = 0; ordinal < driver_.devices; ++ordinal) devices.push_back(facts_of(ordinal));
  return devices;
}

GpuStream::GpuStream() {
  check(api().stream_create(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  const CUresult result = api().event_create(&event_, CU_EVENT_DISABLE_TIMING);
  if (result != CUDA_SUCCESS) api().stream_destroy(stream_);
  check(result, "create an event");
}

GpuStream::~GpuStream() {
  api().event_destroy(event_);
  api().stream_destroy(stream_);
}

void GpuStream::fill(void* block, std::uint32_t word, std::size_t bytes) const {
  check(api().memset_d32_async(reinterpret_cast<CUdeviceptr>(block), word, bytes / sizeof(word),
                               stream_),
        "write to a block");
}

void GpuStream::copy_to_host(void* host, const void* block, std::size_t bytes) const {
  check(api().memcpy_to_host_async(host, reinterpret_cast<CUdeviceptr>(block), bytes, stream_),
        "read a block");
}

void GpuStream::order_after(const GpuStream& other) const {
  check(api().event_record(other.event_, other.stream_), "record an event");
  check(api().stream_wait_event(stream_, other.event_, 0), "order one stream after another");
}

bool GpuStream::is_idle() const {
  const CUresult result = api().stream_query(stream_);
  if (result == CUDA_ERROR_NOT_READY) return false;
  check(result, "query a stream");
  return true;
}

void GpuStream::wait() const { check(api().stream_synchronize(stream_), "wait for a stream"); }

}  // namespace warmpool::command
