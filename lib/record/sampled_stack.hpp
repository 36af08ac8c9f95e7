#pragma once

#include <optional>

#include "heap/stamp.hpp"

namespace warmpool {

// Lives around an allocation, and adds the caller's stack to the thread's label, always for a block
// of `every` bytes or more, and for a smaller one with a chance in proportion to its size. A label
// that has a stack already, as a language binding may give it, stays. Construct it with no lock
// held: the unwinder may take the loader's lock.
class SampledStack {
 public:
  SampledStack(std::optional<Bytes> every, Bytes bytes) noexcept {
    if (every) sample(*every, bytes);
  }
  SampledStack(const SampledStack&) = delete;
  SampledStack& operator=(const SampledStack&) = delete;
  ~SampledStack() {
    if (sampled_) restore();
  }

 private:
  void sample(Bytes every, Bytes bytes) noexcept;
  void restore() const noexcept;

  bool sampled_ = false;
  Stamp before_;
};

}  // namespace warmpool
