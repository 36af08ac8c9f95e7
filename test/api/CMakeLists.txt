# All of these go through the shared library and the public headers alone.
warmpool_add_test(api_test SOURCES buffer_test.cpp process_test.cpp
  LIBRARIES warmpool warmpool_sim Threads::Threads LABEL concurrent PREFIX api.)

add_executable(c_test c_test.c c_per_thread.c)
set_target_properties(c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(c_test PRIVATE warmpool warmpool_sim)

add_executable(cxx17_test cxx17_test.cpp)
set_target_properties(cxx17_test PROPERTIES CXX_STANDARD 17)
target_link_libraries(cxx17_test PRIVATE warmpool)
add_dependencies(cxx17_test warmpool_sim)

foreach(program c_test cxx17_test)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  target_compile_options(${program} PRIVATE -Wpedantic)
endforeach()
add_test(NAME api.C.CallsKeepCudasContracts COMMAND c_test)
add_test(NAME api.Cxx17.AProgramNeedsNoCudaHeaderOrLibrary COMMAND cxx17_test)
set_tests_properties(api.C.CallsKeepCudasContracts api.Cxx17.AProgramNeedsNoCudaHeaderOrLibrary
  PROPERTIES ENVIRONMENT WARMPOOL_DRIVER=sim FAIL_REGULAR_EXPRESSION violation TIMEOUT 300)

# Clang has no attribute for this.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_READELF)
  add_test(NAME api.NoAllocationOrFreeIsBoundLazily
    COMMAND ${CMAKE_READELF} --relocs --wide $<TARGET_FILE:c_test> $<TARGET_FILE:api_test>)
  set_tests_properties(api.NoAllocationOrFreeIsBoundLazily PROPERTIES
    PASS_REGULAR_EXPRESSION "GLOB_DAT[^\n]* warmpool_malloc"
    FAIL_REGULAR_EXPRESSION "JUMP_SLO[^\n]* (warmpool_|_ZN8warmpool[^\n]*(allocate|RawBuffer|default_pool))")
endif()
