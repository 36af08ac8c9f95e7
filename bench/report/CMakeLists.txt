add_executable(long-trace long_trace.cpp)
target_link_libraries(long-trace PRIVATE warmpool_report)

add_executable(recording-cost recording_cost.cpp)
target_link_libraries(recording-cost PRIVATE warmpool_replay)
