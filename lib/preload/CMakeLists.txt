if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  return()
endif()

# All but the loader's calls and the service, so that a test can put its own service behind the hooks.
file(GLOB hook_sources CONFIGURE_DEPENDS hook/*.cpp handlers/*.cpp report/*.cpp
  driver_pools/*.cpp quota/*.cpp)
add_library(warmpool_hooks OBJECT ${hook_sources} captures.cpp mode.cpp process.cpp
  routes/bypass.cpp routes/loaded_object.cpp routes/wrappers.cpp)

file(GLOB service_sources CONFIGURE_DEPENDS service/*.cpp)
add_library(warmpool_preload SHARED offer.cpp ${service_sources}
  $<TARGET_OBJECTS:warmpool_hooks>
  $<TARGET_OBJECTS:warmpool_objects>)
set_target_properties(warmpool_preload PROPERTIES OUTPUT_NAME warmpool-preload)

foreach(target warmpool_hooks warmpool_preload)
  warmpool_join_sources(${target} AS_ONE)
  target_include_directories(${target} PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:warmpool_objects,COMPILE_DEFINITIONS>)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -fno-plt)
  target_link_libraries(${target} PRIVATE warmpool_cuda_headers warmpool_text Boost::headers)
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
