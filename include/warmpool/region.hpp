/// Pausing and resuming device memory. docs/pause.md has the details.
#pragma once

#include <cstdint>
#include <string_view>

#include "warmpool/error.hpp"
#include "warmpool/export.h"

namespace warmpool {

/// While a `Region` lives, the device blocks that its thread allocates, from any pool, belong to
/// the region of this name and have pages of their own. The innermost counts, and an empty name
/// means none.
///
/// A name is any text, and a process has up to 256. Destroy a `Region` on the thread that made it.
/// The constructor does not start CUDA. It throws `Error`.
class WARMPOOL_API Region {
 public:
  [[nodiscard]] explicit Region(std::string_view name);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region();

 private:
  std::uint32_t outer_ = 0;
  std::uint32_t owners_outer_ = 0;
};

/// What a pause does with the bytes in a region's blocks.
enum class Contents {
  drop,  ///< They are undefined after the resume.
  keep,  ///< They wait in the pool's pinned memory.
};

/// Waits for the devices, and gives the region's pages back to the driver. Its blocks keep their
/// addresses. Until the resume they may be freed but not used, and the region refuses allocations.
///
/// Throws `OutOfMemory` if the contents do not fit in pinned memory. Throws `Error` if the name is
/// unknown, the region is paused already, or one of its blocks is exported. A failure changes
/// nothing.
WARMPOOL_API void pause(std::string_view region, Contents contents);

/// Gives a paused region's blocks memory again. When it returns, any stream may use them, and the
/// graphs that were captured before the pause may be launched.
///
/// Throws `OutOfMemory` if the region does not fit, and `Error` if it is not paused. After a
/// failure the region is still paused, with its contents, and the call may be repeated.
WARMPOOL_API void resume(std::string_view region);

}  // namespace warmpool
