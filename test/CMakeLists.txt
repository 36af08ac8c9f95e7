find_package(GTest REQUIRED)
include(GoogleTest)

# The programs labelled `concurrent`, which are all that ThreadSanitizer needs built.
add_custom_target(concurrent_tests)

# For a target that holds code of tests. Optimising that takes longer than it saves, so only the
# library under it is optimised.
function(warmpool_compile_as_test target)
  cmake_parse_arguments(ARG "OPTIMISED" "" "" ${ARGN})
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/test)
  warmpool_join_sources(${target} AS_ONE)
  if(NOT ARG_OPTIMISED)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  endif()
endfunction()

# warmpool_add_test(<name> SOURCES ... [LIBRARIES ...] [LABEL <label>] [PREFIX <text>]
#                   [ENVIRONMENT <NAME=value>] [SERIAL] [OPTIMISED])
# Builds build/test/<name>, and registers each of its tests as a process of its own.
function(warmpool_add_test name)
  cmake_parse_arguments(ARG "SERIAL;OPTIMISED" "LABEL;PREFIX;ENVIRONMENT" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} test_process GTest::gmock GTest::gtest_main)
  if(ARG_OPTIMISED)
    warmpool_compile_as_test(${name} OPTIMISED)
  else()
    warmpool_compile_as_test(${name})
  endif()
  set(properties TIMEOUT 300)
  if(ARG_LABEL)
    list(APPEND properties LABELS ${ARG_LABEL})
  endif()
  if(ARG_LABEL STREQUAL "concurrent")
    add_dependencies(concurrent_tests ${name})
  endif()
  if(ARG_ENVIRONMENT)
    list(APPEND properties ENVIRONMENT ${ARG_ENVIRONMENT})
  endif()
  if(ARG_SERIAL)
    list(APPEND properties RUN_SERIAL ON)
  endif()
  gtest_discover_tests(${name} TEST_PREFIX "${ARG_PREFIX}" DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES ${properties})
endfunction()

# Stands in for tests that cannot be built or run here, so that they are reported as skipped.
function(warmpool_skip_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
  if(name MATCHES "^gpu\\.")
    set_tests_properties(${name} PROPERTIES LABELS gpu)
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped:")
endfunction()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(folder IN LISTS folders)
  get_filename_component(folder ${folder} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
