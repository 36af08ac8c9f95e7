warmpool_add_test(adapters_test SOURCES pinned_allocator_test.cpp
  LIBRARIES warmpool warmpool_sim Threads::Threads PREFIX adapters. ENVIRONMENT WARMPOOL_DRIVER=sim)
set_target_properties(adapters_test PROPERTIES CXX_STANDARD 17)

find_program(WARMPOOL_TEST_PYTHON python3 DOC "The Python that has the frameworks to test")
if(WARMPOOL_TEST_PYTHON)
  add_test(NAME adapters.EveryCallOfTheCInterfaceCanGiveACudaError COMMAND ${WARMPOOL_TEST_PYTHON} -B
    ${CMAKE_CURRENT_SOURCE_DIR}/cuda_errors.py ${PROJECT_SOURCE_DIR}/include/warmpool)
else()
  warmpool_skip_test(adapters.NeedsPython "the check of cuda_errors.h needs python3")
endif()

if(NOT EXISTS ${WARMPOOL_CUDA_INCLUDE_DIR}/crt/host_config.h)
  warmpool_skip_test(adapters.NeedsTheToolkit "the redirection and the CCCL resource need the CUDA runtime's headers")
  return()
endif()
target_sources(adapters_test PRIVATE fake_runtime.cpp redirect_test.cpp redirected_per_thread.c)
warmpool_add_test(redirect_ipc_test SOURCES fake_runtime.cpp redirect_ipc_test.cpp
  LIBRARIES warmpool warmpool_sim PREFIX adapters. ENVIRONMENT WARMPOOL_DRIVER=sim)

find_path(WARMPOOL_CCCL_INCLUDE_DIR cuda/memory_resource
  HINTS ${WARMPOOL_CUDA_INCLUDE_DIR} PATH_SUFFIXES cccl NO_DEFAULT_PATH)
if(WARMPOOL_CCCL_INCLUDE_DIR)
  target_sources(adapters_test PRIVATE cccl_test.cpp)
  target_include_directories(adapters_test SYSTEM PRIVATE ${WARMPOOL_CCCL_INCLUDE_DIR})
  warmpool_add_test(redirect_thrust_test SOURCES fake_runtime.cpp plain_thrust.cpp redirect_thrust_test.cpp
    LIBRARIES warmpool warmpool_sim PREFIX adapters. ENVIRONMENT WARMPOOL_DRIVER=sim)
  target_include_directories(redirect_thrust_test SYSTEM PRIVATE ${WARMPOOL_CCCL_INCLUDE_DIR})
  set_target_properties(redirect_thrust_test PROPERTIES UNITY_BUILD OFF)
  add_test(NAME adapters.RedirectingThrustAfterItsHeadersIsRefused
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -E -x c++ -o /dev/null -I${PROJECT_SOURCE_DIR}/include
      -I${WARMPOOL_CCCL_INCLUDE_DIR} -I${WARMPOOL_CUDA_INCLUDE_DIR} -include thrust/device_ptr.h
      -include warmpool/redirect_thrust.hpp /dev/null)
  set_tests_properties(adapters.RedirectingThrustAfterItsHeadersIsRefused PROPERTIES
    PASS_REGULAR_EXPRESSION "Thrust is already included")
else()
  warmpool_skip_test(adapters.NeedsCccl "the toolkit has no <cuda/memory_resource>")
endif()

if(WARMPOOL_SANITIZE)
  return()
endif()
include(peers.cmake)
if(NOT peers)
  warmpool_skip_test(adapters.NeedsOtherReleases "WARMPOOL_TEST_PEERS names no other release of CCCL or RMM")
endif()
foreach(name IN LISTS peers)
  warmpool_add_test(adapters_${name}_test SOURCES cccl_test.cpp
    LIBRARIES warmpool_peer_${name} warmpool warmpool_sim PREFIX adapters.${name}.
    ENVIRONMENT WARMPOOL_DRIVER=sim)
  # Hidden from the lint, here and below: its clang cannot parse RMM's headers.
  set_target_properties(adapters_${name}_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  if(WARMPOOL_HAVE_NVCC)
    # Its headers name calls of the runtime, which these tests never reach.
    target_link_libraries(adapters_${name}_test PRIVATE CUDA::cudart_static)
  endif()
endforeach()

if(WARMPOOL_HAVE_NVCC)
  foreach(name IN LISTS rmm_peers)
    warmpool_add_test(gpu_${name}_test SOURCES ../gpu/adapters/rmm_test.cpp
      LIBRARIES warmpool_peer_${name} gpu_fixture LABEL gpu PREFIX gpu.${name}. SERIAL)
    set_target_properties(gpu_${name}_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endif()
