# Real UCX and NCCL between two processes. UCX_ROOT and NCCL_ROOT name where they are installed.

add_custom_target(gpu_transport_programs)

add_library(transport_ranks OBJECT ranks.cpp)
target_include_directories(transport_ranks PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(transport_ranks PUBLIC CUDA::cudart_static Threads::Threads)

# add_transport_program(<name> <source> <UCX|NCCL> <library>...) builds transport_<name>.
function(add_transport_program name source transport)
  add_executable(transport_${name} ${source})
  set_target_properties(transport_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(transport_${name} SYSTEM PRIVATE ${WARMPOOL_TEST_${transport}_INCLUDE_DIR})
  target_link_libraries(transport_${name} PRIVATE transport_ranks ${WARMPOOL_TEST_${transport}_LIBRARY} ${ARGN})
  add_dependencies(gpu_transport_programs transport_${name})
endfunction()

# add_transport_test(<name> <environment> <command>...)
function(add_transport_test name environment)
  add_test(NAME gpu.Transport.${name} COMMAND ${ARGN})
  set_tests_properties(gpu.Transport.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 60
    RUN_SERIAL ON FAIL_REGULAR_EXPRESSION "the preload is off"
    ENVIRONMENT "WARMPOOL_LOG_LEVEL=info;${environment}")
endfunction()

find_path(WARMPOOL_TEST_UCX_INCLUDE_DIR ucp/api/ucp.h HINTS $ENV{UCX_ROOT}/include)
find_library(WARMPOOL_TEST_UCX_LIBRARY ucp HINTS $ENV{UCX_ROOT}/lib)
find_library(WARMPOOL_TEST_UCS_LIBRARY ucs HINTS $ENV{UCX_ROOT}/lib)
if(WARMPOOL_TEST_UCX_INCLUDE_DIR AND WARMPOOL_TEST_UCX_LIBRARY AND WARMPOOL_TEST_UCS_LIBRARY)
  add_transport_program(ucx_plain ucx.cpp UCX ${WARMPOOL_TEST_UCS_LIBRARY})
  add_transport_program(ucx_linked ucx.cpp UCX ${WARMPOOL_TEST_UCS_LIBRARY} warmpool::warmpool)
  target_compile_definitions(transport_ucx_linked PRIVATE WARMPOOL_TEST_LINKED)
  # The ranks stay on this machine. Containers may forbid opening another process's descriptors.
  set(ucx UCX_TLS=posix,tcp,cuda_copy,cuda_ipc UCX_NET_DEVICES=lo UCX_POSIX_USE_PROC_LINK=n
    UCX_WARN_UNUSED_ENV_VARS=n)
  # If this one fails, the fault is the machine's or UCX's.
  add_transport_test(UcxWorksWithoutThePool "${ucx}" transport_ucx_plain)
  add_transport_test(UcxSendsEveryByteOfALinkedPoolsBlocks "${ucx}" transport_ucx_linked)
  if(TARGET warmpool_cli AND TARGET warmpool_preload)
    add_dependencies(gpu_transport_programs warmpool_cli)
    add_transport_test(UcxSendsEveryByteUnderThePreload "${ucx}"
      warmpool_cli run --summary -- $<TARGET_FILE:transport_ucx_plain>)
  endif()
else()
  warmpool_skip_test(gpu.Transport.NeedsUcx "UCX was not found; set UCX_ROOT")
endif()

find_path(WARMPOOL_TEST_NCCL_INCLUDE_DIR nccl.h HINTS $ENV{NCCL_ROOT}/include ${CUDAToolkit_INCLUDE_DIRS})
# NCCL's wheel has only the name with the version.
find_library(WARMPOOL_TEST_NCCL_LIBRARY NAMES libnccl.so.2 nccl
  HINTS $ENV{NCCL_ROOT}/lib ${CUDAToolkit_LIBRARY_DIR})
if(WARMPOOL_TEST_NCCL_INCLUDE_DIR AND WARMPOOL_TEST_NCCL_LIBRARY)
  add_transport_program(nccl nccl.cpp NCCL warmpool::warmpool)
  set(nccl NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_NET_PLUGIN=none NCCL_RAS_ENABLE=0
    NCCL_CUMEM_HOST_ENABLE=0 NCCL_DEBUG=WARN)
  add_transport_test(NcclSumsInAGraphCapturedAgainAfterATrim "${nccl}" transport_nccl)
  # With these the pool keeps its pages, as it does under PyTorch.
  add_transport_test(NcclSumsPagesThatItMayNotRegister
    "${nccl};NCCL_GRAPH_REGISTER=0;NCCL_LOCAL_REGISTER=0" transport_nccl)
else()
  warmpool_skip_test(gpu.Transport.NeedsNccl "NCCL was not found; set NCCL_ROOT")
endif()
