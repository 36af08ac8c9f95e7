add_library(share_rig OBJECT exporter.cpp)
target_link_libraries(share_rig PUBLIC warmpool_internals)

add_executable(share_peer peer_main.cpp)
set_target_properties(share_peer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
target_link_libraries(share_peer PRIVATE share_rig warmpool_internals test_process)

# The tests that run on both drivers. Each program names its own.
add_library(share_suite OBJECT peer.cpp import_test.cpp)
target_link_libraries(share_suite PUBLIC warmpool_internals test_process GTest::gmock)
warmpool_compile_as_test(share_suite)
target_compile_definitions(share_suite PRIVATE WARMPOOL_PEER_NAME="$<TARGET_FILE_NAME:share_peer>")
add_dependencies(share_suite share_peer)

warmpool_add_test(share_test SOURCES edge_test.cpp server_test.cpp ticket_test.cpp
  LIBRARIES share_suite share_rig warmpool_sim LABEL concurrent PREFIX share.sim.)
warmpool_add_test(share_gpu_test SOURCES gpu_driver.cpp
  LIBRARIES share_suite share_rig LABEL gpu PREFIX share.gpu.)
