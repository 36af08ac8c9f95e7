if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  return()
endif()

# All but the loader's calls and the service, so that a test can put its own service behind the hooks.
add_library(warmpool_hooks OBJECT
  captures.cpp
  counts.cpp
  family.cpp
  handle_captures.cpp
  handle_contexts.cpp
  handle_copies.cpp
  handle_look_ups.cpp
  handle_memory.cpp
  handle_queries.cpp
  hooks.cpp
  mode.cpp
  output.cpp
  process.cpp
  real_driver.cpp
  report.cpp
  routes/bypass.cpp
  routes/loaded_object.cpp
  routes/wrappers.cpp
  savings.cpp)

add_library(warmpool_preload SHARED
  offer.cpp
  service/allocate.cpp
  service/cache_bound.cpp
  service/copy.cpp
  service/free.cpp
  service/ledger.cpp
  service/memory.cpp
  service/served_context.cpp
  service/contexts.cpp
  $<TARGET_OBJECTS:warmpool_hooks>
  $<TARGET_OBJECTS:warmpool_objects>)
set_target_properties(warmpool_preload PROPERTIES OUTPUT_NAME warmpool-preload)

foreach(target warmpool_hooks warmpool_preload)
  warmpool_join_sources(${target})
  target_include_directories(${target} PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(${target} SYSTEM PRIVATE
    $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:warmpool_objects,COMPILE_DEFINITIONS>)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -fno-plt)
  target_link_libraries(${target} PRIVATE warmpool_cuda_headers Boost::headers)
endforeach()

# -Bsymbolic: its own dlsym calls must reach its own hook. nodelete: programs keep its addresses.
target_link_options(warmpool_preload PRIVATE
  LINKER:-Bsymbolic LINKER:-z,nodelete LINKER:--gc-sections
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(TARGET warmpool_preload PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# A sanitizer calls dlsym before instrumented code can run, and must be the first library. So this
# build is only for tests that link it.
if(WARMPOOL_SANITIZE)
  target_link_libraries(warmpool_preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  return()
endif()

target_sources(warmpool_preload PRIVATE asan_options.cpp routes/loader_calls.cpp routes/variables.cpp)
target_link_options(warmpool_preload PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
include(old_glibc/old_glibc.cmake)
