// Figures in PyTorch's form, whose peaks and totals can be reset.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "bridge.hpp"

namespace warmpool::python {

struct Gauge {
  void add(std::int64_t change) {
    current += change;
    peak = std::max(peak, current);
    (change > 0 ? added : removed) += change > 0 ? change : -change;
  }
  void set(std::size_t value) { add(static_cast<std::int64_t>(value) - current); }

  static void reset_peak(Gauge& gauge) { gauge.peak = gauge.current; }
  static void reset_totals(Gauge& gauge) { gauge.added = gauge.removed = 0; }

  std::int64_t current = 0;
  std::int64_t peak = 0;
  std::int64_t added = 0;
  std::int64_t removed = 0;
};

struct Usage {
  std::int64_t blocks = 0;
  std::int64_t bytes = 0;
  std::int64_t requested_bytes = 0;
};

struct Gauges {
  void add(const Usage& usage, int sign) {
    blocks.add(sign * usage.blocks);
    bytes.add(sign * usage.bytes);
    requested_bytes.add(sign * usage.requested_bytes);
  }

  Gauge blocks;
  Gauge bytes;
  Gauge requested_bytes;
};

// A pool's reserved bytes, from samples. The pool cannot reset its own peak, so that counts only
// when it has risen since the last sample.
struct ReservedGauge {
  // `beside` is the memory outside the pool that counts too.
  void sample(const PoolFigures& pool, std::size_t beside) {
    if (pool.peak_reserved_bytes > pools_peak) {
      pools_peak = pool.peak_reserved_bytes;
      bytes.set(pools_peak + beside);
    }
    bytes.set(pool.reserved_bytes + beside);
  }

  Gauge bytes;
  std::size_t pools_peak = 0;
};

}  // namespace warmpool::python
