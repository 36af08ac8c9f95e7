#include "plug_in.h"

#include <stdlib.h>

WARMPOOL_API const struct PlugIn plug_in = {
    warmpool_malloc,     warmpool_free,        warmpool_owns,
    warmpool_get_stat,   warmpool_set_limit,   warmpool_on_out_of_memory,
    warmpool_last_error, warmpool_push_region, warmpool_pop_region,
    warmpool_pause,      warmpool_resume};

// This call makes the copy the owner, but makes no pool and reads no setting.
__attribute__((constructor)) static void go_first(void) {
  if (getenv("PLUG_IN_GOES_FIRST") != NULL) warmpool_owns(NULL);
}
