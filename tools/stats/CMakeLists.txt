file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(warmpool_stats_command STATIC ${sources})
warmpool_join_sources(warmpool_stats_command)
target_link_libraries(warmpool_stats_command
  PUBLIC warmpool_term warmpool_snapshot_files
  PRIVATE $<TARGET_NAME_IF_EXISTS:warmpool_terminal> CLI11::CLI11 nlohmann_json::nlohmann_json
    ${CMAKE_DL_LIBS})
