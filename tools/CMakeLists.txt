find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

add_subdirectory(command/stats)

# What the report uses too.
add_library(warmpool_command_parts STATIC command/gpu.cpp command/progress.cpp)
target_include_directories(warmpool_command_parts PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(warmpool_command_parts PUBLIC warmpool_internals)
add_subdirectory(report)

add_executable(warmpool_cli
  command/arguments.cpp
  command/doctor.cpp
  command/executable.cpp
  command/main.cpp
  command/relay.cpp
  command/replay.cpp
  command/replay_calls.cpp
  command/replay_selection.cpp
  command/results_json.cpp
  command/results_text.cpp
  command/run.cpp
  command/verifier.cpp)
warmpool_join_sources(warmpool_cli)
set_target_properties(warmpool_cli PROPERTIES OUTPUT_NAME warmpool)
target_include_directories(warmpool_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(warmpool_cli PRIVATE WARMPOOL_COMMAND_VERSION="${PROJECT_VERSION}")
target_link_libraries(warmpool_cli PRIVATE
  warmpool_internals warmpool_trace CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_libraries(warmpool_cli PRIVATE warmpool_stats_command warmpool_report)
add_dependencies(warmpool_cli warmpool_sim)
if(TARGET warmpool_preload)
  add_dependencies(warmpool_cli warmpool_preload)
endif()
# Loading libstdc++ would be a third of what `warmpool run` adds to a command's start.
if(NOT WARMPOOL_SANITIZE)
  target_link_options(warmpool_cli PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
endif()
