# The readers of the files that the library writes.
if(NOT (WARMPOOL_BUILD_TOOLS OR WARMPOOL_BUILD_TESTS OR WARMPOOL_BUILD_BENCH))
  return()
endif()

file(GLOB snapshot_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  program/*.cpp snapshot/*.cpp)
add_library(warmpool_snapshot_files STATIC ${snapshot_sources})
warmpool_join_sources(warmpool_snapshot_files)
target_include_directories(warmpool_snapshot_files PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(warmpool_snapshot_files PUBLIC warmpool_internals)

find_path(WARMPOOL_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(WARMPOOL_ZSTD_LIBRARY zstd REQUIRED)

# The reader of PyTorch's memory snapshots is Python source, which the trace reader carries as text.
set(torch_history ${PROJECT_SOURCE_DIR}/lib/python/warmpool/_torch_history.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${torch_history})
file(READ ${torch_history} torch_history_text)
configure_file(trace/torch_history_text.hpp.in torch_history_text.hpp @ONLY)

# The benchmark's programs for other allocators read traces and must not link the pool. So the trace
# reader has its own copy of the few files that it needs from the library.
get_directory_property(text_sources DIRECTORY ${PROJECT_SOURCE_DIR}/lib DEFINITION text_sources)
list(TRANSFORM text_sources PREPEND ${PROJECT_SOURCE_DIR}/lib/)
file(GLOB trace_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} trace/*.cpp)
add_library(warmpool_trace STATIC ${trace_sources} ${text_sources})
warmpool_join_sources(warmpool_trace)
set_property(SOURCE ${text_sources} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(warmpool_trace PUBLIC ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/tools)
target_include_directories(warmpool_trace SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
  ${WARMPOOL_ZSTD_INCLUDE_DIR} ${WARMPOOL_RAPIDJSON_INCLUDE_DIR})
target_link_libraries(warmpool_trace PUBLIC warmpool_text PRIVATE ${WARMPOOL_ZSTD_LIBRARY})
