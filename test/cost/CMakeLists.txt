# Counts mean nothing in a build that is not optimised, or that has sanitizers.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT WARMPOOL_SANITIZE)
  warmpool_add_test(cost_test SOURCES graph_test.cpp hit_test.cpp miss_test.cpp steps.cpp
    LIBRARIES warmpool_internals warmpool_sim PREFIX cost. OPTIMISED)
endif()
