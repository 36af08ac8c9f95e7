if(NOT TARGET warmpool_preload)
  return()
endif()

# Linked ahead of the simulated driver, the library takes a test's driver calls as it would under
# LD_PRELOAD, in sanitizer builds too.
warmpool_add_test(preload_test
  SOURCES contexts_test.cpp fork_test.cpp opt_in_test.cpp pooling_test.cpp transparency_test.cpp
    wait_test.cpp
  LIBRARIES warmpool_preload warmpool_sim LABEL concurrent)

warmpool_add_test(preload_hooks_test
  SOURCES fake_service.cpp hooks_test.cpp newer_calls_test.cpp retry_test.cpp
  LIBRARIES warmpool_hooks warmpool_static warmpool_sim LABEL concurrent)

if(WARMPOOL_SANITIZE OR NOT TARGET warmpool_cli)
  return()
endif()

warmpool_add_test(preload_process_test
  SOURCES ../tools/command.cpp library_test.cpp reach_test.cpp report_test.cpp run_test.cpp
    signal_test.cpp statistics_test.cpp
  LIBRARIES warmpool_internals warmpool_trace)
target_compile_definitions(preload_process_test PRIVATE
  WARMPOOL_COMMAND="$<TARGET_FILE:warmpool_cli>"
  WARMPOOL_PRELOAD="$<TARGET_FILE:warmpool_preload>"
  WARMPOOL_SIM="$<TARGET_FILE:warmpool_sim>"
  WARMPOOL_READELF="${CMAKE_READELF}"
  WARMPOOL_CLIENTS="${CMAKE_CURRENT_BINARY_DIR}/clients")
add_dependencies(preload_process_test warmpool_cli)

# add_client(<name> <source> [<library>...])
function(add_client name source)
  add_executable(client_${name} clients/${source})
  set_target_properties(client_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/clients)
  target_link_libraries(client_${name} PRIVATE warmpool_cuda_headers ${CMAKE_DL_LIBS} ${ARGN})
  add_dependencies(preload_process_test client_${name})
endfunction()

add_library(client_interposer SHARED clients/interposer.c)
set_target_properties(client_interposer PROPERTIES
  OUTPUT_NAME interposer LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/clients)
target_link_libraries(client_interposer PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(preload_process_test client_interposer)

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
add_client(static static.c -static -nostdlib)
