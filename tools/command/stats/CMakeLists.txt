add_library(warmpool_stats_command STATIC
  advice.cpp exposition.cpp figures.cpp json.cpp list_text.cpp options.cpp pool_text.cpp process_text.cpp
  prometheus.cpp stats.cpp survey.cpp table.cpp terminal.cpp top.cpp)
warmpool_join_sources(warmpool_stats_command)
target_include_directories(warmpool_stats_command PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(warmpool_stats_command
  PUBLIC warmpool_internals PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
