#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "heap/size_class.hpp"
#include "memory/footprint.hpp"
#include "warmpool/warm_up.hpp"

namespace warmpool {

// Blocks that are each a driver allocation of their own. After a failed free the block is still
// there.
class WholeBlocks {
 public:
  static constexpr unsigned char kPoison = 0xDB;

  // How the driver gives such blocks. cuMemFree takes them back.
  struct Source {
    CUresult (*allocate)(CUdeviceptr* address, std::size_t bytes) noexcept = nullptr;
    DriverCall call = DriverCall::mem_alloc;
    bool can_free_async = false;
    bool poison = false;  // Each block is filled with `kPoison` before it is freed.
  };

  static Source device_memory(const driver::Context& context);

  WholeBlocks(const driver::Context& context, Footprint& footprint, const Source& source)
      : context_(context), footprint_(footprint), source_(source) {}

  // Empty if the limit or the device's memory is reached.
  Extent allocate(const Request& request);

  // Waits for the device, so call it with no lock held.
  void free(Address block);

  // `free_async` and `free_after` do not wait, and need `can_free_async`. `free_async` is for a
  // finished block. The driver gives the memory up only in `finish_frees`, which waits for the work
  // that those frees were ordered after.
  void free_async(Address block);
  void free_after(Address block, CUstream stream);
  void finish_frees();
  [[nodiscard]] bool can_free_async() const noexcept { return source_.can_free_async; }

  // Forgets the block without freeing it. False if its allocation begins earlier, for alignment.
  bool disown(Address block);

  // `frees_since` counts the noted frees since the block's own, or all of them if it has had none.
  void note_free(Address block);
  [[nodiscard]] std::uint64_t frees_since(Address block) const;

  void enable_peer_access(int peer);

  // A non-blocking stream, made at the first call. The context must be current.
  CUstream own_stream();

  // Frees every block if the context is alive; a reset has freed them already.
  void close(bool context_alive) noexcept;

  // The block, live or free, that `address` lies in; or none.
  [[nodiscard]] Extent block_around(Address address) const;
  [[nodiscard]] Extent allocation_of(Address block) const;

  // The most blocks of each size that it has held at once, the most numerous first.
  [[nodiscard]] std::vector<Blocks> most_held() const;

 private:
  struct Count {
    std::size_t now = 0;
    std::size_t most = 0;
  };

  struct Entry {
    Bytes size = 0;
    Extent allocation;  // Its size differs from the block's if the request was aligned or exact.
    Bytes counted = 0;  // What the footprint counts for this block.
    std::uint64_t last_free = 0;
  };

  Entry allocate_bytes(const Request& request, Bytes padding);
  template <typename Free>
  void remove(Address block, Free free);
  [[nodiscard]] CUresult free_behind_gate(const Entry& entry) const noexcept;
  [[nodiscard]] CUresult poison(const Entry& entry, CUstream stream) const noexcept;
  void count(Bytes size, bool taken);

  const driver::Context& context_;
  Footprint& footprint_;
  const Source source_;
  mutable std::mutex mutex_;
  std::map<Address, Entry> blocks_;
  std::uint64_t frees_ = 0;
  std::map<Bytes, Count> held_;
  CUstream stream_ = nullptr;
  std::vector<driver::Context> peers_;
};

}  // namespace warmpool
