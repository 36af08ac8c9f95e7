if(NOT TARGET warmpool_cli)
  return()
endif()

# `run_command`, for the tests of every folder.
add_library(test_command STATIC command.cpp)
warmpool_compile_as_test(test_command)
target_link_libraries(test_command PRIVATE test_process)
target_compile_definitions(test_command PUBLIC WARMPOOL_COMMAND="$<TARGET_FILE:warmpool_cli>")
add_dependencies(test_command warmpool_cli)

find_package(nlohmann_json 3.9 REQUIRED)
warmpool_add_test(command_test SOURCES command_test.cpp command_line_test.cpp replay_test.cpp
  LIBRARIES test_command warmpool_static nlohmann_json::nlohmann_json)
target_compile_definitions(command_test PRIVATE
  WARMPOOL_TRACES="${PROJECT_SOURCE_DIR}/bench/traces")

add_library(test_profiler MODULE profiler.cpp)
target_link_libraries(test_profiler PRIVATE warmpool_cuda_headers ${CMAKE_DL_LIBS})
set_property(SOURCE replay_test.cpp PROPERTY COMPILE_DEFINITIONS
  WARMPOOL_PROFILER="$<TARGET_FILE:test_profiler>")
target_link_libraries(command_test PRIVATE warmpool_cuda_headers)
add_dependencies(command_test test_profiler)
