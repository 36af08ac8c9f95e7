#include "replay/kind_calls.hpp"

#include <array>

namespace warmpool::command {
namespace {

constexpr std::array kKindCalls = {
    KindCalls{MemoryKind::device,
              [](Pool& pool, std::size_t bytes, const GpuStream* stream) {
                return stream != nullptr ? pool.allocate(bytes, stream->handle())
                                         : pool.allocate(bytes);
              },
              [](Pool& pool, void* block, const GpuStream* stream) {
                stream != nullptr ? pool.deallocate(block, stream->handle())
                                  : pool.deallocate(block);
              },
              [](const Pool& pool) { return pool.stats(); }},
    KindCalls{MemoryKind::pinned,
              [](Pool& pool, std::size_t bytes, const GpuStream* /*stream*/) {
                return pool.allocate_pinned(bytes);
              },
              [](Pool& pool, void* block, const GpuStream* stream) {
                stream != nullptr ? pool.deallocate_pinned(block, stream->handle())
                                  : pool.deallocate_pinned(block);
              },
              [](const Pool& pool) { return pool.pinned_stats(); }},
    KindCalls{MemoryKind::managed,
              [](Pool& pool, std::size_t bytes, const GpuStream* /*stream*/) {
                return pool.allocate_managed(bytes);
              },
              [](Pool& pool, void* block, const GpuStream* stream) {
                stream != nullptr ? pool.deallocate_managed(block, stream->handle())
                                  : pool.deallocate_managed(block);
              },
              [](const Pool& pool) { return pool.managed_stats(); }},
};
static_assert(kKindCalls.size() == kMemoryKinds.size());

}  // namespace

std::span<const KindCalls> all_kind_calls() { return kKindCalls; }

const KindCalls& calls_for(MemoryKind kind) {
  return kKindCalls.at(static_cast<std::size_t>(kind));
}

}  // namespace warmpool::command
