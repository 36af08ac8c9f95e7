file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
add_library(warmpool_sim SHARED ${sources} ${PROJECT_SOURCE_DIR}/lib/base/text.cpp
  ${PROJECT_SOURCE_DIR}/lib/settings/values.cpp)
warmpool_join_sources(warmpool_sim AS_ONE)
target_include_directories(warmpool_sim PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/tools>
  PRIVATE ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include)
set_target_properties(warmpool_sim PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sim)
find_package(Boost CONFIG REQUIRED)
target_link_libraries(warmpool_sim PUBLIC warmpool_cuda_headers
  PRIVATE warmpool_text Boost::headers Threads::Threads)
# -Bsymbolic: its own calls and cuGetProcAddress's answers must not bind to an interposer or to a
# real driver in the same process. nodelete: its thread and fork handlers outlive a dlclose.
target_link_options(warmpool_sim PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
# A program that links it must find it before a real driver on LD_LIBRARY_PATH.
target_link_options(warmpool_sim INTERFACE LINKER:--disable-new-dtags)
target_link_options(warmpool_sim PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_property(TARGET warmpool_sim PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
