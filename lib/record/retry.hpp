// Note [Shortages that are retried]: a language's binding may answer a shortage itself, as Python's
// does by collecting garbage and asking again, and the preload by asking the driver. Such a
// shortage raises its error, but it is not a failure: it is not counted, recorded or saved.
#pragma once

namespace warmpool::retry {

// Says whether the calling thread will retry the allocation that has just found no memory.
using Source = bool (*)() noexcept;

void set_source(Source source) noexcept;

// While one exists, the calling thread will retry.
class Expected {
 public:
  Expected() noexcept;
  Expected(const Expected&) = delete;
  Expected& operator=(const Expected&) = delete;
  ~Expected();
};

[[nodiscard]] bool is_expected() noexcept;

}  // namespace warmpool::retry
