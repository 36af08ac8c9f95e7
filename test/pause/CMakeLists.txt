warmpool_add_test(pause_test
  SOURCES census_test.cpp churn_test.cpp contents_test.cpp graph_test.cpp misuse_test.cpp
    pages_test.cpp room_test.cpp statistics_test.cpp thread_test.cpp
  LIBRARIES warmpool_snapshot_files warmpool_trace warmpool_sim Threads::Threads
  LABEL concurrent PREFIX pause.)
