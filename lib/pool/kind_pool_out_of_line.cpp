// The first step after the inline hit. A watched pool, whose calls are recorded or have their
// stacks sampled, has its hits here. All other calls go on to the slow paths.
#include "pool/kind_pool.hpp"
#include "record/sampled_stack.hpp"
#include "record/trace/append.hpp"

namespace warmpool::detail {

using recorder::Follows;

// Flattened, so that the compiler folds in the arguments that this overload fixes.
[[gnu::flatten]] void* KindPool::allocate_out_of_line(Bytes bytes, Stream stream, Effort effort) {
  return allocate_out_of_line(bytes, kUnit, stream, effort);
}

void* KindPool::allocate_out_of_line(Bytes bytes, Bytes alignment, std::optional<Stream> stream,
                                     Effort effort) {
  if (!arenas_.is_watched() || effort == Effort::rehearsal) {
    return allocate_slowly(bytes, alignment, stream, effort);
  }
  const SampledStack stack(device_.settings.stacks, bytes);
  Arena* arena = bytes - 1 < kLargestBlock && alignment == kUnit ? arenas_.latest() : nullptr;
  if (Lane* lane = stream ? find_lane(arena, *stream) : find_streamless_lane(arena)) {
    const Address cached = lane->pop(bytes);
    const Address block =
        cached != Address::null ? cached : lane->take_from_heap(block_size_for(bytes));
    if (block != Address::null) {
      if (const Journal& journal = arena->journal(); journal.is_open()) {
        recorder::append(journal.allocation({block, bytes}, lane->stream_number()),
                         block == cached ? Follows::nothing : Follows::any_thread);
      }
      return pointer_to(block);
    }
  }
  return allocate_slowly(bytes, alignment, stream, effort);
}

[[gnu::flatten]] void KindPool::deallocate_out_of_line(Address address, Stream stream) {
  Arena* arena = arenas_.is_watched() ? arenas_.latest() : nullptr;
  if (Lane* lane = find_lane(arena, stream)) {
    const Lane::Freed freed = lane->deallocate(address, [&] {
      if (const Journal& journal = arena->journal(); journal.is_open()) {
        recorder::append(journal.free(address, lane->stream_number()), Follows::any_thread);
      }
    });
    if (freed == Lane::Freed::done) return;
    if (freed == Lane::Freed::needs_fence) return arena->finisher.fence(*lane->stream());
  }
  deallocate_slowly(address, stream);
}

}  // namespace warmpool::detail
