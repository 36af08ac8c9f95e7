warmpool_add_test(published_test SOURCES published_test.cpp
  LIBRARIES warmpool_snapshot_files Threads::Threads LABEL concurrent)

if(NOT TARGET warmpool_cli)
  return()
endif()

find_package(nlohmann_json 3.9 REQUIRED)
warmpool_add_test(stats_test
  SOURCES command_test.cpp format_test.cpp top_test.cpp views_test.cpp
  LIBRARIES test_command warmpool_stats_command nlohmann_json::nlohmann_json util)
target_compile_definitions(stats_test PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples/")
