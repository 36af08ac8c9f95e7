file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(warmpool_replay STATIC ${sources})
warmpool_join_sources(warmpool_replay)
target_link_libraries(warmpool_replay PUBLIC warmpool_term warmpool_trace PRIVATE warmpool_snapshot_files)
