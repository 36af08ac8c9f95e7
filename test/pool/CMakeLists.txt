warmpool_add_test(pool_test
  SOURCES allocation_test.cpp capacity_test.cpp check_test.cpp control_groups_test.cpp
    device_test.cpp failure_test.cpp
    graph_test.cpp managed_test.cpp graph_scale_test.cpp pinned_test.cpp pinned_capacity_test.cpp
    other_context_test.cpp pages_test.cpp pipeline_test.cpp policy_test.cpp reuse_test.cpp stranding_test.cpp
    repeating_test.cpp unnamed_free_test.cpp
  LIBRARIES warmpool_internals warmpool_sim PREFIX pool.)

warmpool_add_test(pool_threads_test
  SOURCES beside_capture_test.cpp bound_test.cpp every_kind_test.cpp limit_test.cpp pinned_threads_test.cpp
    peaks_test.cpp shapes_test.cpp thread_test.cpp unrelated_stream_test.cpp wait_test.cpp
  LIBRARIES warmpool_internals warmpool_sim Threads::Threads LABEL concurrent PREFIX pool.)
