#include "replay/kind_calls.hpp"

#include <array>

#include "base/text.hpp"
#include "term/exit_status.hpp"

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
};

}  // namespace

std::span<const KindCalls> all_kind_calls() { return kKindCalls; }

const KindCalls& calls_for(MemoryKind kind) {
  const auto row = static_cast<std::size_t>(kind);
  if (row >= kKindCalls.size()) {
    throw Failure(ExitStatus::bad_input, formatted("cannot replay {} memory", name_of(kind)));
  }
  return kKindCalls[row];
}

}  // namespace warmpool::command
