# One program for each family of allocators, so that a peer that does not build or that crashes
# takes nothing else with it. run.py builds and runs them.

set(WARMPOOL_BENCH_TORCH_DIR "" CACHE PATH "The folder of the Python package torch")
set(WARMPOOL_BENCH_RMM_DIR "" CACHE PATH "The folder of the Python package librmm")
set(WARMPOOL_BENCH_RAPIDS_LOGGER_DIR "" CACHE PATH "The folder of the Python package rapids_logger")

find_package(CUDAToolkit 12 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

# CUDA 13 keeps CUB and libcu++ in a folder of their own.
find_path(WARMPOOL_BENCH_CCCL_DIR cub/version.cuh HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl)

add_library(warmpool_bench_harness STATIC
  cells/churn.cpp
  cells/copies.cpp
  cells/handoff.cpp
  cells/live.cpp
  cells/managed.cpp
  cells/observed.cpp
  cells/pinned.cpp
  cells/scattered.cpp
  cells/sorts.cpp
  cells/streams.cpp
  cells/threaded_streams.cpp
  cells/traces.cpp
  cells/turns.cpp
  cells/warmed.cpp
  harness/device.cpp
  harness/main.cpp
  harness/meter.cpp
  harness/pairs.cpp
  harness/streams.cpp
  harness/team.cpp
  harness/timing.cpp
  harness/working_set.cpp)
target_include_directories(warmpool_bench_harness PUBLIC .)
target_link_libraries(warmpool_bench_harness
  PUBLIC CUDA::cudart ${CMAKE_DL_LIBS}
  PRIVATE warmpool_trace nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
set_property(SOURCE harness/main.cpp PROPERTY COMPILE_DEFINITIONS
  WARMPOOL_BENCH_TRACES="${CMAKE_CURRENT_SOURCE_DIR}/traces"
  WARMPOOL_BENCH_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

function(warmpool_bench_program family)
  add_executable(bench-${family} allocators/${family}.cpp)
  target_link_libraries(bench-${family} PRIVATE warmpool_bench_harness ${ARGN})
endfunction()

warmpool_bench_program(warmpool warmpool::warmpool)
target_compile_definitions(bench-warmpool PRIVATE WARMPOOL_BENCH_VERSION="${PROJECT_VERSION}")

add_executable(bench-snapshot snapshot.cpp)
target_link_libraries(bench-snapshot PRIVATE warmpool_internals)

warmpool_bench_program(cuda)

warmpool_bench_program(cub)
if(WARMPOOL_BENCH_CCCL_DIR)
  target_include_directories(bench-cub SYSTEM PRIVATE ${WARMPOOL_BENCH_CCCL_DIR})
endif()

if(WARMPOOL_HAVE_NVCC)
  add_executable(bench-thrust allocators/thrust.cu)
  target_link_libraries(bench-thrust PRIVATE warmpool_bench_harness warmpool::warmpool)
  # The harness's runtime, not a second one.
  set_target_properties(bench-thrust PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
  target_compile_definitions(bench-thrust PRIVATE WARMPOOL_BENCH_VERSION="${PROJECT_VERSION}")
endif()

if(NOT WARMPOOL_BUILD_TOOLS)
  add_subdirectory(../examples/radar radar)
  # Only the preload's cells need the command.
  find_package(CLI11 2.1 QUIET)
  if(CLI11_FOUND)
    add_subdirectory(../tools tools)
  endif()
endif()

add_subdirectory(preload)

# The peers below are linked by name and not through their CMake packages, so that a broken
# installation fails its own target and not the configuration.
if(WARMPOOL_BENCH_TORCH_DIR)
  warmpool_bench_program(pytorch c10_cuda c10)
  warmpool_bench_program(pytorch_pinned torch_cuda torch_cpu c10_cuda c10)
  foreach(program bench-pytorch bench-pytorch_pinned)
    target_include_directories(${program} SYSTEM PRIVATE ${WARMPOOL_BENCH_TORCH_DIR}/include)
    target_link_directories(${program} PRIVATE ${WARMPOOL_BENCH_TORCH_DIR}/lib)
  endforeach()
  # No symbol of libtorch_cuda is used: it registers the allocator when it is loaded. The many
  # libraries that it needs are left for the loader to find.
  target_link_options(bench-pytorch_pinned PRIVATE LINKER:--no-as-needed,--allow-shlib-undefined)
endif()

if(WARMPOOL_BENCH_RMM_DIR AND WARMPOOL_BENCH_RAPIDS_LOGGER_DIR)
  warmpool_bench_program(rmm rmm rapids_logger)
  target_compile_definitions(bench-rmm PRIVATE LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
  target_include_directories(bench-rmm SYSTEM PRIVATE
    ${WARMPOOL_BENCH_RMM_DIR}/include ${WARMPOOL_BENCH_RAPIDS_LOGGER_DIR}/include)
  if(EXISTS ${WARMPOOL_BENCH_RMM_DIR}/include/rapids)
    target_include_directories(bench-rmm SYSTEM PRIVATE ${WARMPOOL_BENCH_RMM_DIR}/include/rapids)
  elseif(WARMPOOL_BENCH_CCCL_DIR)
    target_include_directories(bench-rmm SYSTEM PRIVATE ${WARMPOOL_BENCH_CCCL_DIR})
  endif()
  target_link_directories(bench-rmm PRIVATE
    ${WARMPOOL_BENCH_RMM_DIR}/lib64 ${WARMPOOL_BENCH_RAPIDS_LOGGER_DIR}/lib64)
  # librmm.so finds the logger only if the program has loaded it.
  target_link_options(bench-rmm PRIVATE LINKER:--no-as-needed)
endif()
