if(NOT TARGET warmpool_cli)
  return()
endif()

find_package(nlohmann_json 3.9 REQUIRED)
warmpool_add_test(report_test
  SOURCES advice_test.cpp analysis_test.cpp browser_test.cpp call_site_test.cpp output_test.cpp
  LIBRARIES test_command warmpool_report nlohmann_json::nlohmann_json)
target_compile_definitions(report_test PRIVATE
  WARMPOOL_TRACES="${PROJECT_SOURCE_DIR}/bench/traces"
  WARMPOOL_PROBE="${CMAKE_CURRENT_SOURCE_DIR}/probe.js")
