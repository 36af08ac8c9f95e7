#pragma once

#include <cstdint>
#include <optional>

namespace warmpool {

// What a pool works under, apart from the program's own blocks. Traces and snapshots store it.
struct Conditions {
  std::optional<std::uint64_t> limit_bytes{};
  // What counts against that limit beside the pool, such as the preload's unpooled memory.
  std::uint64_t beside_bytes = 0;
  std::uint64_t headroom_bytes = 0;
  // What is neither free nor reserved by this pool, of the memory that the pool draws on.
  std::optional<std::uint64_t> outside_bytes{};
  std::uint64_t other_pools_bytes = 0;  // The part of that which the process's other pools have.
  std::uint64_t page_bytes = 0;         // The largest page, or 0 if the backing has no pages.
  bool limit_set_by_call = false;       // The program has replaced the limit of its settings.
  bool preloaded = false;
  bool has_stacks = false;      // The `stacks` setting is on.
  bool limit_is_quota = false;  // The preload's quota is lower than this kind's own limit.
  bool has_unpooled = false;    // The program also takes memory that a quota would count.

  friend bool operator==(const Conditions&, const Conditions&) = default;
};

}  // namespace warmpool
