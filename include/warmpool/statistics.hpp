/// Naming who holds memory, and saving a picture of it. docs/statistics.md has the details.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "warmpool/error.hpp"
#include "warmpool/export.h"

namespace warmpool {

/// While a `Tag` lives, the blocks that its thread allocates carry this name, in statistics, traces
/// and the out-of-memory error. The innermost tag counts, and an empty name means none.
///
/// A name is any text, of which the first 128 bytes are kept. A process has 1,000 names, and later
/// ones count as "(other tags)". Destroy a `Tag` on the thread that made it.
class WARMPOOL_API Tag {
 public:
  [[nodiscard]] explicit Tag(std::string_view name) noexcept;
  Tag(const Tag&) = delete;
  Tag& operator=(const Tag&) = delete;
  ~Tag();

 private:
  std::uint32_t outer_;
  std::uint32_t owners_outer_ = 0;
};

/// Writes the figures and live blocks of the process's pools, for `warmpool stats` and `warmpool
/// report`. In the path, %p is the process's id and %h the host's name. The file is replaced whole
/// or not at all. Does not start CUDA or wait for the device. Throws `Error`.
WARMPOOL_API void save_snapshot(const std::string& path);

}  // namespace warmpool
