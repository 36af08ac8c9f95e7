#include "pool/managed.hpp"

namespace warmpool::detail {
namespace {

// A prefetch is only a hint, so it is left out where it would break a capture, or is not supported.
void prefetch(const driver::Context& context, void* block, Bytes bytes, CUstream stream) {
  const driver::Scope scope(StreamRef::of(stream, context.handle).context);
  if (query_stream(stream).state != StreamStatus::State::usable ||
      !context.has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS))
    return;
  driver::check(
      driver::api().mem_prefetch_async(number(address_of(block)), bytes, context.device, stream),
      "prefetch a managed block");
}

}  // namespace

void* allocate_managed(KindPools& pools, Bytes bytes, Alignment alignment,
                       std::optional<Stream> prefetch_on) {
  KindPool& pool = pools[kManagedRow];
  void* const block = pool.allocate_aligned(bytes, alignment, std::nullopt);
  if (block == nullptr) return nullptr;
  Arena& arena = *pool.arenas().latest();
  const Address address = address_of(block);
  try {
    arena.backing().renew({address, arena.blocks().at(address).size()});
    if (prefetch_on) {
      refuse_if_ended(pools.device(), arena, *prefetch_on);
      prefetch(arena.context(), block, bytes, prefetch_on->handle());
    }
  } catch (...) {
    pool.deallocate_unused(block);
    throw;
  }
  return block;
}

}  // namespace warmpool::detail
