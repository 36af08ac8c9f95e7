#pragma once

#include <memory>

#include "pool/arena/arena.hpp"
#include "warmpool/pool.hpp"

namespace warmpool {

// The user's out-of-memory callback, and the rules for calling it.
class ShortageCallback {
 public:
  // The retries of one allocation.
  struct Retries {
    int attempts = 0;
    int fruitless = 0;
  };

  void set(OutOfMemoryCallback callback);

  // Calls the callback, and says whether to try again. Call it with no lock held.
  bool ask(Arena& arena, Bytes bytes, Retries& retries);

 private:
  // Shared, so that the callback can replace itself while it runs.
  Guarded<std::shared_ptr<const OutOfMemoryCallback>> callback_;
};

}  // namespace warmpool
