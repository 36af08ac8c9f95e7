find_package(Boost CONFIG REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_path(WARMPOOL_RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(preload|python)/")

# spdlog and fmt from headers alone: the preload must not bring either into a program that has its own.
add_library(warmpool_text INTERFACE)
target_include_directories(warmpool_text SYSTEM INTERFACE
  $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(warmpool_text INTERFACE FMT_HEADER_ONLY=1
  $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_COMPILE_DEFINITIONS>)

add_library(warmpool_objects OBJECT ${sources})
warmpool_join_sources(warmpool_objects)
# It inlines all that it can see, and must not see the slow paths.
set_property(SOURCE pool/kind_pool_out_of_line.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# The trace reader has these files too, and a program that links both must take only one of each.
set(text_sources base/printable.cpp base/text.cpp base/text_decoder.cpp)
set_property(SOURCE ${text_sources} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(warmpool_objects PRIVATE . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(warmpool_objects SYSTEM PRIVATE ${WARMPOOL_RAPIDJSON_INCLUDE_DIR})
target_link_libraries(warmpool_objects PRIVATE
  warmpool_cuda_headers warmpool_text Boost::headers nlohmann_json::nlohmann_json)
# Vectorised copies of small structs stall on the scalar stores just before them.
target_compile_options(warmpool_objects PRIVATE -fno-semantic-interposition -fno-plt -fno-tree-slp-vectorize)
# `~Pool` leaves a pointer behind for later static destructors, and GCC would drop that store.
target_compile_options(warmpool_objects PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-lifetime-dse>)

add_library(warmpool SHARED $<TARGET_OBJECTS:warmpool_objects>)
add_library(warmpool_static STATIC $<TARGET_OBJECTS:warmpool_objects>)
set_target_properties(warmpool_static PROPERTIES OUTPUT_NAME warmpool)
foreach(target warmpool warmpool_static)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${target} INTERFACE cxx_std_17)
  # Not Threads::Threads, which a user's project cannot find if its only language is CUDA.
  target_link_libraries(${target} PRIVATE pthread ${CMAKE_DL_LIBS})
endforeach()
# Before 1.0 a minor release may change the size of a public struct.
set_target_properties(warmpool PROPERTIES
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_definitions(warmpool_objects PRIVATE
  WARMPOOL_LIBDIR_FROM_BINDIR="${WARMPOOL_LIBDIR_FROM_BINDIR}")
# Never unloaded: thread, fork and exit handlers point into it.
target_link_options(warmpool PRIVATE
  LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(warmpool::warmpool ALIAS warmpool)
add_library(warmpool::warmpool_static ALIAS warmpool_static)

# For the project's own programs that reach past the public headers.
add_library(warmpool_internals INTERFACE)
target_include_directories(warmpool_internals INTERFACE .)
target_link_libraries(warmpool_internals INTERFACE
  warmpool_static warmpool_cuda_headers warmpool_text Boost::headers)

add_subdirectory(preload ${WARMPOOL_ONLY_IF_NEEDED})
