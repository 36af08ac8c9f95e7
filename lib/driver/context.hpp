#pragma once

#include <array>
#include <cstddef>

#include "driver/driver.hpp"

namespace warmpool::driver {

// A context between two resets. A reset keeps the primary context's handle and changes its id.
struct Context {
  int device = 0;
  CUcontext handle = nullptr;
  unsigned long long id = 0;
  std::size_t device_bytes = 0;
  bool retained = false;
  CUuuid uuid{};             // Of the device.
  std::array<int, 3> pci{};  // The device's domain, bus and number on the bus.

  // Retains the device's primary context, which creates it if need be. Pair it with `release`.
  static Context retain(int device);
  // Describes a context that the program keeps alive, without retaining it. A null handle means the
  // primary context, which is created and retained if it does not exist yet.
  static Context borrow(int device, CUcontext handle);
  void release() const noexcept;

  [[nodiscard]] bool is_alive() const noexcept {
    unsigned long long now = 0;
    return api().ctx_get_id(handle, &now) == CUDA_SUCCESS && now == id;
  }

  // Unlike `is_alive`, it throws for a failure that says nothing about a reset.
  [[nodiscard]] bool was_reset() const;

  [[nodiscard]] int attribute(CUdevice_attribute which) const;
  [[nodiscard]] bool has(CUdevice_attribute which) const { return attribute(which) != 0; }
};

struct Retained {
  explicit Retained(int device) : context(Context::retain(device)) {}
  Retained(const Retained&) = delete;
  Retained& operator=(const Retained&) = delete;
  ~Retained() { context.release(); }

  const Context context;
};

std::string device_name(CUdevice device);
// Both are as nvidia-smi shows them: "GPU-5fd4a1c2-..." and "00000000:1B:00.0".
std::string uuid_text(const CUuuid& uuid);
std::string bus_id_text(const Context& context);
CUdevice device_of(CUcontext context);

// Whether the device's primary context exists.
bool is_in_use(int device);

// `context` must be alive.
bool is_primary(CUcontext context);

// Loads the driver, and throws if it has no such device.
void require_device(int device);

// The calling thread's context, or null.
CUcontext current_context();

// For slow paths: makes a context current and the capture mode relaxed, so that nobody's capture
// breaks, and restores both. A null context leaves the current one.
class Scope {
 public:
  explicit Scope(CUcontext context);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool pushed_ = false;
};

}  // namespace warmpool::driver
