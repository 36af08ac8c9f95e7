warmpool_add_test(sim_test
  SOURCES checker_test.cpp control_test.cpp load_test.cpp managed_test.cpp pinned_test.cpp
    process_test.cpp
  LIBRARIES warmpool_sim Threads::Threads
  LABEL concurrent PREFIX sim.)
