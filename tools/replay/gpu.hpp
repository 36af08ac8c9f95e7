// What the commands ask of the driver themselves, beside the pool. Failures throw.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "driver/context.hpp"
#include "warmpool/settings.hpp"

namespace warmpool::command {

struct DeviceFacts {
  int ordinal = 0;
  std::string name;
  std::size_t total_bytes = 0;
  std::optional<std::size_t> granularity;  // Unset if the device has no virtual memory.
};

// Starts the driver, and keeps one device's context current on this thread.
class Gpu {
 public:
  // Throws Failure if there is no usable driver, or no such device.
  Gpu(const Settings& settings, int ordinal);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] bool simulated() const { return driver_.simulated; }
  [[nodiscard]] int driver_version() const { return driver_.version; }
  // Makes the context current on another thread, for the rest of that thread's life.
  void make_current() const;
  // These two create no context.
  [[nodiscard]] DeviceFacts facts() const;
  [[nodiscard]] std::vector<DeviceFacts> all_devices() const;

 private:
  int ordinal_;
  driver::Info driver_;
  driver::Context context_;
  std::optional<driver::Scope> current_;
};

// A non-blocking stream of the current context.
class GpuStream {
 public:
  GpuStream();
  GpuStream(const GpuStream&) = delete;
  GpuStream& operator=(const GpuStream&) = delete;
  ~GpuStream();

  [[nodiscard]] CUstream handle() const { return stream_; }

  // Sets every whole word in the range.
  void fill(void* block, std::uint32_t word, std::size_t bytes) const;
  // `host` must stay valid until the stream has been waited for.
  void copy_to_host(void* host, const void* block, std::size_t bytes) const;
  // Later work on this stream follows all that is queued on `other` now.
  void order_after(const GpuStream& other) const;
  [[nodiscard]] bool is_idle() const;
  void wait() const;

 private:
  CUstream stream_ = nullptr;
  CUevent event_ = nullptr;
};

}  // namespace warmpool::command
