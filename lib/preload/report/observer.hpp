// Follows the program's blocks in Mode::observe, and works out what the pool would have saved.
#pragma once

#include <cuda.h>

#include <functional>

#include "base/units.hpp"
#include "preload/report/cache_use.hpp"
#include "transfer/route.hpp"

namespace warmpool::preload::observer {

// An allocation that the pool would serve.
struct Asked {
  MemoryKind kind = MemoryKind::device;
  Bytes bytes = 0;
  bool write_combined = false;
};

void note_allocation(const Asked& asked, CUdeviceptr address, Clock::duration time) noexcept;
void note_shortage(const Asked& asked, Clock::duration time) noexcept;

// Makes, times and counts a free of any address. `stream` is null unless the free is ordered.
CUresult free(Kind kind, CUdeviceptr address, CUstream stream,
              const std::function<CUresult()>& call);

// As `service::never_reuse`.
void never_reuse(CUdeviceptr address) noexcept;
void note_context_end(CUcontext context) noexcept;
void note_pageable_copy(transfer::Direction direction, Bytes bytes, Clock::duration time) noexcept;

// These two take no lock, since a signal handler may call exit.
CacheUses cache_uses() noexcept;

// The pageable copies that would be staged, given enough cores.
struct LargeCopies {
  std::uint64_t count = 0;
  Bytes bytes = 0;
  Clock::duration time{};
};
LargeCopies large_copies() noexcept;

void restart_in_child() noexcept;

}  // namespace warmpool::preload::observer
