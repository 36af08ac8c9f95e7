find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

# Each folder includes only those before it, and formats/.
add_subdirectory(term)
add_subdirectory(replay)
add_subdirectory(stats)
add_subdirectory(report)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} command/*.cpp)
add_executable(warmpool_cli ${sources})
warmpool_join_sources(warmpool_cli)
set_target_properties(warmpool_cli PROPERTIES OUTPUT_NAME warmpool)
target_compile_definitions(warmpool_cli PRIVATE WARMPOOL_COMMAND_VERSION="${PROJECT_VERSION}")
target_link_libraries(warmpool_cli PRIVATE
  warmpool_report warmpool_stats_command warmpool_replay CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(warmpool_cli warmpool_sim)
if(TARGET warmpool_preload)
  add_dependencies(warmpool_cli warmpool_preload)
endif()
# Loading libstdc++ would be a third of what `warmpool run` adds to a command's start.
if(NOT WARMPOOL_SANITIZE)
  target_link_options(warmpool_cli PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
endif()
