if(NOT TARGET warmpool_cli)
  return()
endif()

add_executable(diagnosed_job job.cpp)
warmpool_compile_as_test(diagnosed_job)
target_link_libraries(diagnosed_job PRIVATE warmpool_static warmpool_sim warmpool_cuda_headers)

find_package(nlohmann_json 3.9 REQUIRED)
warmpool_add_test(diagnosis_test
  SOURCES advice_test.cpp cause_test.cpp growth_test.cpp pool_test.cpp replay_test.cpp
  LIBRARIES test_command warmpool_report warmpool_stats_command warmpool_sim
    nlohmann_json::nlohmann_json
  PREFIX diagnosis.)
target_compile_definitions(diagnosis_test PRIVATE WARMPOOL_JOB="$<TARGET_FILE:diagnosed_job>")
add_dependencies(diagnosis_test diagnosed_job)
