add_library(warmpool_sim SHARED
  allocations.cpp
  calls.cpp
  captures.cpp
  clock.cpp
  contents.cpp
  contexts.cpp
  control.cpp
  copies.cpp
  devices.cpp
  entry_points.cpp
  environment.cpp
  error_texts.cpp
  events.cpp
  free_ranges.cpp
  generic_copies.cpp
  graphs.cpp
  last_uses.cpp
  late_copies.cpp
  modules.cpp
  other_allocations.cpp
  per_thread_calls.cpp
  pinned.cpp
  pointers.cpp
  progress.cpp
  shared_bytes.cpp
  sharing.cpp
  state.cpp
  streams.cpp
  this_thread.cpp
  user_objects.cpp
  violations.cpp
  virtual_memory.cpp
  work.cpp
)
warmpool_join_sources(warmpool_sim)
set_target_properties(warmpool_sim PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sim)
target_link_libraries(warmpool_sim PUBLIC warmpool_cuda_headers PRIVATE Threads::Threads)
# -Bsymbolic: its own calls and cuGetProcAddress's answers must not bind to an interposer or to a
# real driver in the same process. nodelete: its thread and fork handlers outlive a dlclose.
target_link_options(warmpool_sim PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
# A program that links it must find it before a real driver on LD_LIBRARY_PATH.
target_link_options(warmpool_sim INTERFACE LINKER:--disable-new-dtags)
