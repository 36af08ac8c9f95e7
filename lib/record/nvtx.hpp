// Ranges for Nsight, in the domain "warmpool". Built without NVTX's headers, they do nothing.
#pragma once

namespace warmpool::nvtx {

// Call it with no lock held: under a profiler it loads a library. Earlier ranges are not shown.
void prepare() noexcept;

class Range {
 public:
  explicit Range(const char* name) noexcept;
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range();

 private:
  [[maybe_unused]] void* domain_ = nullptr;
};

}  // namespace warmpool::nvtx
