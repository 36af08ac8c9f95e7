# warmpool_add_test links this into every test program.
add_library(test_process STATIC child_process.cpp)
target_include_directories(test_process PUBLIC ${PROJECT_SOURCE_DIR}/test)
warmpool_compile_as_test(test_process)
