// The calls of Pool by which a replay uses each kind of memory.
#pragma once

#include <span>

#include "base/memory_kind.hpp"
#include "replay/gpu.hpp"
#include "warmpool/pool.hpp"

namespace warmpool::command {

// A null stream means a call without a stream.
struct KindCalls {
  MemoryKind kind;
  void* (*allocate)(Pool& pool, std::size_t bytes, const GpuStream* stream);
  void (*deallocate)(Pool& pool, void* block, const GpuStream* stream);
  Stats (*stats)(const Pool& pool);
};

// The rows are in the order of MemoryKind.
std::span<const KindCalls> all_kind_calls();

const KindCalls& calls_for(MemoryKind kind);

}  // namespace warmpool::command
