add_library(backing_stand_in MODULE stand_in.cpp)

warmpool_add_test(backing_test SOURCES choice_test.cpp peers_test.cpp
  LIBRARIES warmpool_internals warmpool_sim PREFIX backing.)
add_dependencies(backing_test backing_stand_in)
set_property(SOURCE choice_test.cpp PROPERTY COMPILE_DEFINITIONS
  WARMPOOL_STAND_IN="$<TARGET_FILE:backing_stand_in>")

# Programs that have the transport's code in them, and no file of its name.
foreach(transport Nccl Ucx)
  add_executable(backing_static_${transport} static_transport.cpp)
  target_compile_definitions(backing_static_${transport} PRIVATE WARMPOOL_TEST_$<UPPER_CASE:${transport}>)
  target_link_libraries(backing_static_${transport} PRIVATE warmpool)
  add_dependencies(backing_static_${transport} warmpool_sim)
  add_test(NAME backing.AStaticallyLinked${transport}GetsWholeBlocks COMMAND backing_static_${transport})
  set_tests_properties(backing.AStaticallyLinked${transport}GetsWholeBlocks PROPERTIES
    ENVIRONMENT WARMPOOL_DRIVER=sim TIMEOUT 60)
endforeach()
