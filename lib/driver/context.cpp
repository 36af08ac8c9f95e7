#include "driver/context.hpp"

#include <array>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace warmpool::driver {

void require_device(int device) {
  const int count = load().devices;
  if (device < 0 || device >= count) {
    fail(Code::invalid_device,
         formatted("there is no device {}: CUDA sees {}\n  check CUDA_VISIBLE_DEVICES", device,
                   count));
  }
}

namespace {

Context describe_context(int device, CUcontext handle) {
  require_device(device);
  const Scope relaxed(nullptr);
  Context context{.handle = handle, .retained = handle == nullptr};
  check(api().device_get(&context.device, device), "find the device");
  check(api().device_total_mem(&context.device_bytes, context.device), "read the device's size");
  check(api().device_get_uuid(&context.uuid, context.device), "identify the device");
  context.pci = {context.attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
                 context.attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                 context.attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)};
  if (context.retained) {
    check(api().primary_retain(&context.handle, context.device), "create the device's context");
  }
  const CUresult result = api().ctx_get_id(context.handle, &context.id);
  if (result != CUDA_SUCCESS) context.release();
  check(result, "identify the context");
  return context;
}

}  // namespace

Context Context::retain(int device) { return describe_context(device, nullptr); }

Context Context::borrow(int device, CUcontext handle) {
  require_device(device);
  const bool exists = handle != nullptr || is_in_use(device);
  Context context = describe_context(device, handle);
  if (exists) {
    context.release();
    context.retained = false;
  }
  return context;
}

void Context::release() const noexcept {
  if (retained) api().primary_release(device);
}

bool Context::was_reset() const {
  unsigned long long now = 0;
  const CUresult result = api().ctx_get_id(handle, &now);
  if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED) return true;
  check(result, "identify the context");
  return now != id;
}

int Context::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(api().device_get_attribute(&value, which, device), "read a device attribute");
  return value;
}

std::string device_name(CUdevice device) {
  std::array<char, 256> name{};
  check(api().device_get_name(name.data(), name.size() - 1, device), "read the device's name");
  return name.data();
}

std::string uuid_text(const CUuuid& uuid) {
  std::string text = "GPU-";
  for (std::size_t i = 0; i < sizeof uuid.bytes; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += formatted("{:02x}", static_cast<std::uint8_t>(uuid.bytes[i]));
  }
  return text;
}

std::string bus_id_text(const Context& context) {
  return formatted("{:08X}:{:02X}:{:02X}.0", context.pci[0], context.pci[1], context.pci[2]);
}

CUdevice device_of(CUcontext context) {
  const Scope scope(context);
  CUdevice device = 0;
  check(api().ctx_get_device(&device), "read the context's device");
  return device;
}

bool is_in_use(int device) {
  unsigned flags = 0;
  int active = 0;
  check(api().primary_get_state(device, &flags, &active), "ask whether a device is in use");
  return active != 0;
}

bool is_primary(CUcontext context) {
  const CUdevice device = device_of(context);
  return is_in_use(device) && Retained(device).context.handle == context;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  check(api().ctx_get_current(&context), "read the current context");
  return context;
}

Scope::Scope(CUcontext context) {
  const bool push = context != nullptr && context != current_context();
  check(api().exchange_capture_mode(&mode_), "relax the capture mode");
  if (!push) return;
  const CUresult result = api().ctx_push(context);
  if (result != CUDA_SUCCESS) api().exchange_capture_mode(&mode_);
  check(result, "switch to the device's context");
  pushed_ = true;
}

Scope::~Scope() {
  CUcontext popped = nullptr;
  if (pushed_) api().ctx_pop(&popped);
  api().exchange_capture_mode(&mode_);
}

}  // namespace warmpool::driver
