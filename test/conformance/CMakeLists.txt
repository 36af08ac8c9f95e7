# One suite in two programs, which differ only in their rig. context_test.cpp stays last: its last
# test faults the device.
add_library(conformance_suite OBJECT
  driver.cpp fixture.cpp stream_test.cpp memory_test.cpp pinned_test.cpp managed_test.cpp
  ordered_pool_test.cpp sharing_test.cpp capture_test.cpp context_test.cpp)
target_link_libraries(conformance_suite
  PUBLIC warmpool_cuda_headers GTest::gtest Threads::Threads ${CMAKE_DL_LIBS})
warmpool_compile_as_test(conformance_suite)

warmpool_add_test(conformance_sim_test SOURCES simulated_rig.cpp
  LIBRARIES conformance_suite warmpool_sim PREFIX conformance.sim.)
target_compile_definitions(conformance_sim_test
  PRIVATE WARMPOOL_SIM_LIBRARY="$<TARGET_SONAME_FILE_NAME:warmpool_sim>")

warmpool_add_test(conformance_gpu_test SOURCES gpu_rig.cpp
  LIBRARIES conformance_suite LABEL gpu PREFIX conformance.gpu.)
