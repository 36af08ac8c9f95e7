// What an importer and an exporter say to each other. Each connection carries one request and one
// reply, so the exporter remembers nothing about an importer.
#pragma once

#include <cuda.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "share/descriptor.hpp"
#include "share/ticket.hpp"

namespace warmpool::share {

// The most descriptors in one reply: far below any usual `ulimit -n`.
inline constexpr std::size_t kBatchPages = 32;

// How long either side waits for the other's message.
inline constexpr std::chrono::seconds kPatience{10};

struct Request {
  Token block{};
  std::uint64_t first_page = 0;
};

// Where a block lies in the memory that the importer maps.
struct Layout {
  std::uint64_t allocation_bytes = 0;
  std::uint64_t offset = 0;
  std::uint64_t block_bytes = 0;
  std::uint64_t pages = 0;  // Zero for the whole backing, which has `ipc` instead.
  CUipcMemHandle ipc{};
  CUuuid device{};
};

enum class Verdict : std::uint32_t { granted, freed, reset, exiting, failed };

struct Reply {
  Verdict verdict = Verdict::granted;
  // With `failed`, the CUresult. With `granted`, the KiB in each page of this reply; format 1 has
  // zero there, because all of a block's pages were equal.
  std::uint32_t detail = 0;
  Layout layout{};
};

struct Answer {
  Reply reply{};
  std::vector<Descriptor> pages{};  // From the request's `first_page` on, all of one size.
};

}  // namespace warmpool::share
