set(page_files index.html style.css
  types.js format.js elements.js stacks.js holders.js flame.js tables.js axes.js timeline.js map.js
  memory.js answer.js main.js)
list(TRANSFORM page_files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/page/)
add_custom_command(OUTPUT page_text.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${page_files}" -DOUTPUT=page_text.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${page_files}
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(warmpool_report STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_text.cpp)
warmpool_join_sources(warmpool_report)
target_link_libraries(warmpool_report
  PUBLIC warmpool_replay warmpool_snapshot_files warmpool_stats_command
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(warmpool_report warmpool_sim)
