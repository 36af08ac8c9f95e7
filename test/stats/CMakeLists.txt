warmpool_add_test(published_test SOURCES published_test.cpp
  LIBRARIES warmpool_snapshot_files Threads::Threads LABEL concurrent)

if(NOT TARGET warmpool_cli)
  return()
endif()

if(TARGET warmpool_terminal)
  set(terminal_tests top_test.cpp)
endif()
find_package(nlohmann_json 3.9 REQUIRED)
warmpool_add_test(stats_test
  SOURCES command_test.cpp format_test.cpp gpus_test.cpp locate_test.cpp top_screen_test.cpp
    views_test.cpp ${terminal_tests}
  LIBRARIES test_command warmpool_stats_command nlohmann_json::nlohmann_json util)
target_compile_definitions(stats_test PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples/")

# In a folder of its own, so that only the tests that name the folder load it.
add_library(test_nvml MODULE nvml_mock.c)
set_target_properties(test_nvml PROPERTIES PREFIX "" OUTPUT_NAME libnvidia-ml.so SUFFIX .1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml)
add_dependencies(stats_test test_nvml)
target_compile_definitions(stats_test PRIVATE NVML_FOLDER="$<TARGET_FILE_DIR:test_nvml>")

warmpool_add_test(stats_gpu_test SOURCES real_gpus_test.cpp
  LIBRARIES warmpool_stats_command LABEL gpu PREFIX gpu.)
