// The backing of the `check` setting. Each block has its exact size and is never used again, so
// compute-sanitizer sees every overrun and every use after a free.
#include "pool/backing/backings.hpp"
#include "pool/backing/whole_backing.hpp"

namespace warmpool {
namespace {

class CheckedBacking final : public WholeBacking {
 public:
  CheckedBacking(const BackingSite& site, const WholeBlocks::Source& source)
      : WholeBacking(site, source, false) {}

  [[nodiscard]] Request request_for(Bytes bytes, Bytes alignment) const noexcept override {
    return {round_up(bytes, kUnit), alignment, bytes};
  }

  Extent reuse(const Request& /*request*/, StreamHeap& /*stream*/, Reach /*reach*/) override {
    return {};
  }

  // Frees in the stream's order, so that compute-sanitizer sees the free where the program made it.
  bool free_in_order(Address block, CUstream stream) override {
    if (!blocks_.can_free_async()) return false;
    blocks_.free_after(block, stream);
    return true;
  }

  void finish_ordered_frees() override { blocks_.finish_frees(); }

 private:
  // The stream on which blocks are freed waits for the program's streams.
  [[nodiscard]] bool releases_at_once() const noexcept override { return false; }
};

}  // namespace

std::unique_ptr<BackingStore> make_checked_backing(BackingSite& site) {
  WholeBlocks::Source source = WholeBlocks::device_memory(site.parts.context);
  source.poison = true;
  return std::make_unique<CheckedBacking>(site, source);
}

}  // namespace warmpool
