if(NOT TARGET warmpool_cli)
  return()
endif()

add_executable(leaky_server leaky_server.cpp)
set_target_properties(leaky_server PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
target_compile_options(leaky_server PRIVATE -g -O2)
target_link_libraries(leaky_server PRIVATE warmpool)
add_dependencies(leaky_server warmpool_sim)

find_package(nlohmann_json 3.9 REQUIRED)
warmpool_add_test(report_test
  SOURCES advice_test.cpp analysis_test.cpp browser_test.cpp call_site_test.cpp output_test.cpp
    program_test.cpp
  LIBRARIES test_command warmpool_report nlohmann_json::nlohmann_json)
target_compile_definitions(report_test PRIVATE
  WARMPOOL_TRACES="${PROJECT_SOURCE_DIR}/bench/traces"
  WARMPOOL_PROBE="${CMAKE_CURRENT_SOURCE_DIR}/probe.js"
  WARMPOOL_LEAKY_SERVER="$<TARGET_FILE:leaky_server>"
  WARMPOOL_LEAKY_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/leaky_server.cpp")
add_dependencies(report_test leaky_server)
