#pragma once

#include <memory>

#include "order/context_wait.hpp"
#include "share/mapping.hpp"
#include "warmpool/sharing.hpp"

namespace warmpool::detail {

// What an ImportedBlock owns: the mapping, and a hold on the device's primary context.
class Import {
 public:
  // Maps the block for the current device, or for device 0. Throws Error or OutOfMemory.
  static ImportedBlock open(const ExportedBlock& exported);

  explicit Import(int device) : context_(driver::Context::retain(device)) {}
  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;
  // Waits for the device. Does nothing at exit and in a forked child.
  ~Import();

  [[nodiscard]] Extent block() const noexcept { return mapping_.block(); }

 private:
  void unmap();
  // Waits for the device. Returns true if no work can be using the block any more.
  bool finish_work();

  const driver::Context context_;
  ContextWait wait_{context_};
  share::Mapping mapping_;
  bool handed_out_ = false;  // Until then no work can use the block.
};

}  // namespace warmpool::detail
