#include "pool/backing/backing_store.hpp"

namespace warmpool {

Bytes BackingStore::give_back(const std::function<std::vector<Extent>()>& take,
                              const std::function<void(Extent)>& free) {
  struct Transit {
    explicit Transit(std::atomic<int>& its_count) : count(its_count) { ++count; }
    Transit(const Transit&) = delete;
    Transit& operator=(const Transit&) = delete;
    ~Transit() { --count; }
    std::atomic<int>& count;
  } const transit(in_transit_);
  std::vector<Extent> extents = take();
  Bytes released = 0;
  try {
    for (; !extents.empty(); extents.pop_back()) {
      free(extents.back());
      released += extents.back().size;
    }
  } catch (...) {
    const auto shared = shared_.lock();
    for (const Extent extent : extents) shared->put_finished(extent);
    throw;
  }
  return released;
}

}  // namespace warmpool
