if(NOT TARGET warmpool_preload)
  return()
endif()

# Linked ahead of the simulated driver, the library takes a test's driver calls as it would under
# LD_PRELOAD, in sanitizer builds too.
warmpool_add_test(preload_test
  SOURCES cache_test.cpp contexts_test.cpp fork_test.cpp opt_in_test.cpp pooling_test.cpp transparency_test.cpp
    identity_test.cpp managed_test.cpp wait_test.cpp
    staged_copies_test.cpp
    driver_pool_test.cpp quota_test.cpp
  LIBRARIES warmpool_preload warmpool_static warmpool_sim LABEL concurrent)

warmpool_add_test(preload_hooks_test
  SOURCES fake_service.cpp hooks_test.cpp newer_calls_test.cpp retry_test.cpp
  LIBRARIES warmpool_hooks warmpool_static warmpool_sim LABEL concurrent)

if(WARMPOOL_SANITIZE OR NOT TARGET warmpool_cli)
  return()
endif()

# UCX's module for CUDA needs the runtime's library, though the test makes no call to that.
find_library(WARMPOOL_TEST_UCX ucm_cuda PATH_SUFFIXES ucx)
find_library(WARMPOOL_TEST_CUDART cudart HINTS ${WARMPOOL_CUDA_INCLUDE_DIR}/.. PATH_SUFFIXES lib64 lib)

warmpool_add_test(preload_process_test
  SOURCES library_test.cpp observe_test.cpp verdict_test.cpp reach_test.cpp report_test.cpp run_test.cpp
    host_test.cpp routes_test.cpp signal_test.cpp statistics_test.cpp
    early_start_test.cpp failures_test.cpp
  LIBRARIES test_command warmpool_snapshot_files warmpool_trace)
target_compile_definitions(preload_process_test PRIVATE
  WARMPOOL_PRELOAD="$<TARGET_FILE:warmpool_preload>"
  WARMPOOL_SIM="$<TARGET_FILE:warmpool_sim>"
  WARMPOOL_UCX="${WARMPOOL_TEST_UCX}"
  WARMPOOL_CUDART="${WARMPOOL_TEST_CUDART}"
  WARMPOOL_READELF="${CMAKE_READELF}"
  WARMPOOL_CLIENTS="${CMAKE_CURRENT_BINARY_DIR}/clients")

# add_client(<name> <source> [<library>...])
function(add_client name source)
  add_executable(client_${name} clients/${source})
  set_target_properties(client_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/clients)
  target_link_libraries(client_${name} PRIVATE warmpool_cuda_headers ${CMAKE_DL_LIBS} ${ARGN})
  add_dependencies(preload_process_test client_${name})
endfunction()

# add_client_library(<name> <source> [<library>...])
function(add_client_library name source)
  add_library(client_${name} SHARED clients/${source})
  set_target_properties(client_${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/clients)
  target_link_libraries(client_${name} PRIVATE warmpool_cuda_headers ${CMAKE_DL_LIBS} ${ARGN})
  add_dependencies(preload_process_test client_${name})
endfunction()

add_client_library(interposer interposer.c)
add_client_library(plugin plugin.c warmpool_sim)
add_client_library(quota quota.c -Wl,-Bsymbolic)
add_client_library(quota_by_dlsym quota.c)
target_compile_definitions(client_quota_by_dlsym PRIVATE BY_DLSYM_ALONE)
add_client_library(ucm_mock ucm_mock.c warmpool_sim)
# The older kind of hash table, so that the preload reads both.
add_client_library(variables variables.c -Wl,--hash-style=sysv)
add_client_library(wrapped_plugin plugin.c client_wrapper warmpool_sim)
add_client_library(wrapper wrapper.c)
add_client_library(wrapper_by_dlvsym wrapper.c)
target_compile_definitions(client_wrapper_by_dlvsym PRIVATE BY_DLVSYM)
add_client_library(wrapper_by_next wrapper.c -Wl,--no-as-needed warmpool_sim)
target_compile_definitions(client_wrapper_by_next PRIVATE BY_NEXT)

add_library(client_early SHARED clients/early.c)
target_link_libraries(client_early PRIVATE warmpool_sim)
add_client(early_user no_cuda.c -Wl,--no-as-needed client_early)
add_client(holder holder.c warmpool_sim)
add_client(interrupted interrupted.cpp warmpool warmpool_sim)
target_include_directories(client_interrupted PRIVATE ${PROJECT_SOURCE_DIR}/lib)
add_client(linked linked.c warmpool_sim)
add_client(linked_per_thread linked.c warmpool_sim)
target_compile_definitions(client_linked_per_thread PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM)
add_client(loader loader.c)
add_client(look_ups look_ups.c)
add_client(no_cuda no_cuda.c)
add_client(pool_user pool_user.c warmpool)
add_client(slow_starter slow_starter.c warmpool_sim)
add_client(slow_forker slow_starter.c warmpool_sim)
target_compile_definitions(client_slow_forker PRIVATE FORKS)
add_client(slow_chooser slow_starter.c warmpool_sim)
target_compile_definitions(client_slow_chooser PRIVATE CHOOSES_DEVICE)
add_client(static static.c -static -nostdlib)
add_client(workloads workloads.cpp warmpool_sim Threads::Threads)
target_include_directories(client_workloads PRIVATE ${PROJECT_SOURCE_DIR}/lib)
add_client(own_pool own_pool.cpp warmpool warmpool_sim)
target_include_directories(client_own_pool PRIVATE ${PROJECT_SOURCE_DIR}/lib)
add_client(host host.c)
set_target_properties(client_host PROPERTIES BUILD_RPATH $ORIGIN)
add_client(mixed mixed.c warmpool_sim)
add_client(odd_host odd_host.c)
set_target_properties(client_odd_host PROPERTIES ENABLE_EXPORTS ON)
add_client(ucx_user ucx_user.c)
add_client(variables_user variables_user.c)

include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=address WARMPOOL_TEST_HAS_ASAN)
if(WARMPOOL_TEST_HAS_ASAN)
  add_client(sanitized mixed.c warmpool_sim -fsanitize=address)
endif()
