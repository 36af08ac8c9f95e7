#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "base/units.hpp"
#include "driver/context.hpp"
#include "warmpool/sharing.hpp"

namespace warmpool {

// The physical memory behind a block.
struct SharedMemory {
  struct Page {
    CUmemGenericAllocationHandle handle = 0;
    Bytes size = 0;
  };

  Extent block;
  Extent allocation;        // The pages that cover the block, or its cuMemAlloc.
  std::vector<Page> pages;  // In address order. Empty for the whole backing.
};

// The blocks of one arena that other processes may import. Thread-safe; its locks are leaves.
class Exports {
 public:
  // Keeps the reference, and reads it from the first `add` on.
  explicit Exports(const driver::Context& context);
  Exports(const Exports&) = delete;
  Exports& operator=(const Exports&) = delete;
  ~Exports();

  // Gives the same bytes until the block is removed. The first call starts a thread. Throws Error.
  ExportedBlock add(const SharedMemory& memory);

  // Call it for each block that is being freed, exported or not. Afterwards the block's handles are
  // not used again. It never waits for a client or for the device; if this very block is being
  // imported, it waits for one cuMemExportToShareableHandle.
  void remove(Address block) noexcept {
    if (any_.load(std::memory_order_relaxed)) [[unlikely]] {
      withdraw(block);
    }
  }

  // The lowest exported block, or null.
  [[nodiscard]] Address first() const;

  // Stops the server's thread. Call it before the pages are released, but not at exit or in a
  // forked child.
  void close() noexcept;

 private:
  struct State;

  void withdraw(Address block) noexcept;

  const driver::Context& context_;
  std::unique_ptr<State> state_;
  // Written under the state's lock. Relaxed: the caller orders a block's export before its free.
  std::atomic<bool> any_ = false;
};

}  // namespace warmpool
