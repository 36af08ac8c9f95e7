warmpool_add_test(inspect_test SOURCES files_test.cpp holders_test.cpp log_test.cpp publishing_test.cpp
  LIBRARIES warmpool_snapshot_files warmpool_trace warmpool_sim Threads::Threads
  LABEL concurrent PREFIX inspect.)
