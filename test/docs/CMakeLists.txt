find_program(WARMPOOL_TEST_PYTHON python3 DOC "The Python that has the frameworks to test")

# check(<name> <what it lacks, or ""> <script> <argument>...)
function(check name lacks script)
  if(NOT WARMPOOL_TEST_PYTHON)
    set(lacks python3)
  endif()
  if(lacks)
    warmpool_skip_test(docs.${name} "it needs ${lacks}")
  else()
    add_test(NAME docs.${name} COMMAND_EXPAND_LISTS
      COMMAND ${WARMPOOL_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  endif()
endfunction()

if(WARMPOOL_SANITIZE)
  return()
endif()

if(NOT WARMPOOL_BUILD_TOOLS)
  set(no_command WARMPOOL_BUILD_TOOLS)
endif()
check(LinksAndCommandsAreTrue "${no_command}" check_pages.py $<TARGET_FILE:warmpool_cli> $<TARGET_FILE:first>)

if(NOT WARMPOOL_HAVE_CUFFT)
  set(no_toolkit "nvcc and cuFFT")
endif()
check(SamplesCompile "${no_toolkit}" compile_samples.py cuda
  ${CMAKE_CUDA_COMPILER} -std=c++17 -arch=compute_75 -O0)

# test/adapters defines it where RMM has been fetched.
set(rmm warmpool_peer_rmm_26_10)
if(NOT TARGET ${rmm})
  set(no_rmm "RMM 26.10")
endif()
check(RmmSamplesCompile "${no_rmm}" compile_samples.py rmm ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only
  "-isystem$<JOIN:$<TARGET_PROPERTY:${rmm},INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-isystem>"
  -isystem${WARMPOOL_CUDA_INCLUDE_DIR})
