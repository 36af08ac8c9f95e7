// A preload that serves owns the default pools, even if another copy of the library is used first.
#include "api/owner/note.hpp"
#include "api/owner/table.hpp"
#include "preload/mode.hpp"

namespace warmpool::preload {

// It may run before any constructor, and before there is a driver.
extern "C" [[gnu::used]] const owner::Table* warmpool_offer() noexcept {
  return is_set_to_serve() ? &owner::own_table : nullptr;
}
WARMPOOL_NOTE(2, warmpool_offer);

}  // namespace warmpool::preload
