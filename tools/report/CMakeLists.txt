set(page_files index.html style.css
  types.js format.js elements.js tables.js timeline.js map.js answer.js main.js)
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
  PUBLIC warmpool_command_parts warmpool_trace
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(warmpool_report warmpool_sim)

# Here, since they need no CUDA toolkit and the rest of bench/ does.
add_executable(long-trace EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/report/long_trace.cpp)
target_link_libraries(long-trace PRIVATE warmpool_report)
add_executable(recording-cost EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/report/recording_cost.cpp)
target_link_libraries(recording-cost PRIVATE warmpool_report)
