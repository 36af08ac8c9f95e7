#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "heap/size_class.hpp"
#include "memory/footprint.hpp"
#include "warmpool/warm_up.hpp"

namespace warmpool {

// The whole backing: each block is its own cuMemAlloc. After a failed free the block is still
// there.
class WholeBlocks {
 public:
  static constexpr unsigned char kPoison = 0xDB;

  WholeBlocks(const driver::Context& context, Footprint& footprint, bool poison);

  // Empty if the limit or the device's memory is reached.
  Extent allocate(const Request& request);

  // Waits for the device, so call it with no lock held.
  void free(Address block);

  // These two do not wait, and need `can_free_async`. The first is for a finished block. The driver
  // gives their memory up only in `finish_frees`, which waits for what they were ordered after.
  void free_async(Address block);
  void free_after(Address block, CUstream stream);
  void finish_frees();
  [[nodiscard]] bool can_free_async() const noexcept { return can_free_async_; }

  // Forgets it without freeing it. False if its allocation begins earlier, for alignment.
  bool disown(Address block);

  void enable_peer_access(int peer);

  // Frees every block if the context is alive; a reset has freed them already.
  void close(bool context_alive) noexcept;

  // The block, live or free, that `address` lies in; or none.
  [[nodiscard]] Extent block_around(Address address) const;
  [[nodiscard]] Extent allocation_of(Address block) const;

  // The most blocks of each size that it has held at once, the most numerous first.
  [[nodiscard]] std::vector<Blocks> most_held() const;

 private:
  struct Held {
    std::size_t now = 0;
    std::size_t most = 0;
  };

  struct Entry {
    Bytes size = 0;
    Extent allocation;  // Larger than the block where that had to be aligned, or exact.
    Bytes counted = 0;  // In the footprint.
  };

  Entry allocate_bytes(const Request& request, Bytes padding);
  template <typename Free>
  void remove(Address block, Free free);
  [[nodiscard]] CUresult free_behind_gate(const Entry& entry) const noexcept;
  [[nodiscard]] CUresult poison(const Entry& entry, CUstream stream) const noexcept;
  CUstream own_stream();
  void count(Bytes size, bool taken);

  const driver::Context& context_;
  Footprint& footprint_;
  const bool poison_;
  const bool can_free_async_;
  mutable std::mutex mutex_;
  std::map<Address, Entry> blocks_;
  std::map<Bytes, Held> held_;
  CUstream stream_ = nullptr;  // For poisoning and freeing.
  std::vector<driver::Context> peers_;
};

}  // namespace warmpool
