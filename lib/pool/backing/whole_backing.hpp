#pragma once

#include "memory/whole_blocks.hpp"
#include "pool/backing/backing_store.hpp"

namespace warmpool {

// Each block is a driver allocation of its own, and serves only requests of about its size.
class WholeBacking : public BackingStore {
 public:
  WholeBacking(const BackingSite& site, const WholeBlocks::Source& source,
               bool keeps_blocks = true);

  Extent reuse(const Request& request, StreamHeap& stream, Reach reach) override;
  Extent grow(const Request& request, const std::shared_ptr<StreamHeap>& stream,
              const Leeway& leeway) override;
  Bytes release(const Release& release) override;

  [[nodiscard]] std::vector<Blocks> needed_blocks() const override { return blocks_.most_held(); }
  void note_free(Address block) override { blocks_.note_free(block); }
  bool disown(Address block) override { return blocks_.disown(block); }
  void enable_peer_access(int peer) override { blocks_.enable_peer_access(peer); }
  SharedMemory memory_behind(Extent block) override {
    return {block, blocks_.allocation_of(block.begin), {}};
  }
  void close(bool context_alive) noexcept override { blocks_.close(context_alive); }
  Address search_start(Address address) override { return blocks_.block_around(address).begin; }

 protected:
  // Whether the driver can be made to take a finished block back with no wait for the program.
  [[nodiscard]] virtual bool releases_at_once() const noexcept { return blocks_.can_free_async(); }

  WholeBlocks blocks_;

 private:
  Extent allocate_within(const Request& request, Bytes most);
  std::vector<Extent> take_finished(const Release& release);

  std::mutex mutex_;  // The growth mutex: threads that grow together keep to one ceiling.
};

}  // namespace warmpool
