# Defines warmpool_cuda_headers, which is all of CUDA that the library needs, and sets
# WARMPOOL_HAVE_NVCC where programs with kernels can be built too, and WARMPOOL_HAVE_CUFFT where
# those can use cuFFT.

include(${CMAKE_CURRENT_LIST_DIR}/CudaHeaders.cmake)
add_library(warmpool_cuda_headers INTERFACE)
target_include_directories(warmpool_cuda_headers SYSTEM INTERFACE ${WARMPOOL_CUDA_INCLUDE_DIR})

# In the cache, where the scripts read it.
set(WARMPOOL_HAVE_NVCC OFF CACHE INTERNAL "")
set(WARMPOOL_HAVE_CUFFT OFF CACHE INTERNAL "")
if(NOT WARMPOOL_USE_NVCC OR WARMPOOL_SANITIZE
   OR NOT (WARMPOOL_BUILD_TOOLS OR WARMPOOL_BUILD_TESTS OR WARMPOOL_BUILD_BENCH))
  return()
endif()

set(nvcc ${CMAKE_CUDA_COMPILER} ${WARMPOOL_NVCC})
list(GET nvcc 0 nvcc)
if(NOT nvcc)
  return()
endif()

# Debian 12 and Ubuntu 22.04 package CUDA 11, which must not stop the rest of the build.
execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE nvcc_version ERROR_QUIET)
if(NOT nvcc_version MATCHES "release ([0-9]+)" OR CMAKE_MATCH_1 LESS 12)
  message(STATUS "${nvcc} is not of CUDA 12 or later, so programs with kernels are left out")
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${nvcc})
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
endif()
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
set(WARMPOOL_HAVE_NVCC ON CACHE INTERNAL "")

# nvcc compiles a file once for each virtual architecture. No kernel needs anything newer than the
# oldest, so its PTX is also the source of the code for compute capability 9.0. Only the benchmark,
# which times kernels, pays for both.
if(CMAKE_CUDA_ARCHITECTURES STREQUAL "75-virtual;90-real" AND NOT WARMPOOL_BUILD_BENCH)
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  string(APPEND CMAKE_CUDA_FLAGS " -arch=compute_75 -code=compute_75,sm_90")
endif()

# A toolkit installed in parts may have the library without its header.
find_path(WARMPOOL_CUFFT_INCLUDE_DIR cufft.h HINTS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(TARGET CUDA::cufft AND WARMPOOL_CUFFT_INCLUDE_DIR)
  set(WARMPOOL_HAVE_CUFFT ON CACHE INTERNAL "")
else()
  message(STATUS "cuFFT was not found, so the radar example and the cuFFT tests are left out")
endif()
