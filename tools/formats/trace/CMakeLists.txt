# The trace reader is a library of its own, so that the pool does not depend on zstd.
if(NOT (WARMPOOL_BUILD_TOOLS OR WARMPOOL_BUILD_TESTS OR WARMPOOL_BUILD_BENCH))
  return()
endif()

find_path(WARMPOOL_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(WARMPOOL_ZSTD_LIBRARY zstd REQUIRED)

file(GLOB trace_sources CONFIGURE_DEPENDS *.cpp)
add_library(warmpool_trace STATIC ${trace_sources} ${PROJECT_SOURCE_DIR}/lib/base/printable.cpp)
warmpool_join_sources(warmpool_trace)
set_property(SOURCE ${PROJECT_SOURCE_DIR}/lib/base/printable.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(warmpool_trace PUBLIC ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/tools)
target_include_directories(warmpool_trace SYSTEM PRIVATE ${WARMPOOL_ZSTD_INCLUDE_DIR})
target_link_libraries(warmpool_trace PUBLIC warmpool_text PRIVATE ${WARMPOOL_ZSTD_LIBRARY})
