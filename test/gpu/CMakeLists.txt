if(NOT WARMPOOL_HAVE_NVCC)
  warmpool_skip_test(gpu.NeedsNvcc
    "tests with kernels need nvcc 12 or later, WARMPOOL_USE_NVCC, and no WARMPOOL_SANITIZE")
  return()
endif()

# The level of optimisation is the host compiler's. Kernels are still optimised.
string(REPLACE "-O3" "-O0" CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

add_library(gpu_kernels STATIC cold_kernels.cu kernels.cu per_thread_calls.cu)
target_include_directories(gpu_kernels PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(gpu_kernels PUBLIC warmpool::warmpool CUDA::cudart_static Threads::Threads)
set_source_files_properties(per_thread_calls.cu PROPERTIES COMPILE_OPTIONS --default-stream=per-thread)

add_library(gpu_fixture STATIC fixture.cpp)
warmpool_compile_as_test(gpu_fixture)
target_link_libraries(gpu_fixture PUBLIC gpu_kernels GTest::gtest)

add_executable(gpu_child child/main.cpp child/lifetime.cpp child/importer.cpp child/misuse.cpp
  child/pinned.cpp child/statistics.cpp)
set_target_properties(gpu_child PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
target_link_libraries(gpu_child PRIVATE gpu_kernels)
warmpool_compile_as_test(gpu_child)

# Serial, because some of these fill the device and others watch its free memory.
warmpool_add_test(gpu_test
  SOURCES process.cpp capacity_test.cpp graph_test.cpp interop_test.cpp lifetime_test.cpp
    copy_test.cpp random_test.cpp sanitizer_test.cpp sharing_test.cpp stream_test.cpp
  LIBRARIES gpu_fixture ${CMAKE_DL_LIBS} LABEL gpu PREFIX gpu. SERIAL)
add_dependencies(gpu_test gpu_child)
target_sources(gpu_test PRIVATE managed_test.cpp pause_test.cpp pinned_test.cpp pitched_test.cpp statistics_test.cpp waits_test.cpp
  warm_up_test.cpp)
set_property(SOURCE process.cpp PROPERTY COMPILE_DEFINITIONS WARMPOOL_GPU_CHILD="$<TARGET_FILE:gpu_child>")
set_property(SOURCE sanitizer_test.cpp PROPERTY COMPILE_DEFINITIONS
  WARMPOOL_TOOLKIT_BIN="${CUDAToolkit_BIN_DIR}")

# A program of its own, so that the other tests neither load cuFFT nor wait for Thrust to compile.
warmpool_add_test(gpu_library_test SOURCES thrust_test.cu
  LIBRARIES gpu_fixture LABEL gpu PREFIX gpu. SERIAL)
if(WARMPOOL_HAVE_CUFFT)
  target_sources(gpu_library_test PRIVATE cufft_test.cpp)
  target_link_libraries(gpu_library_test PRIVATE CUDA::cufft)
endif()

add_executable(gpu_soak soak.cpp process_memory.cpp)
set_target_properties(gpu_soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
target_link_libraries(gpu_soak PRIVATE soak_workload gpu_kernels ${CMAKE_DL_LIBS})

function(soak name)
  add_test(NAME gpu.Soak.${name} COMMAND ${ARGN})
  set_tests_properties(gpu.Soak.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()
soak(KeepsEveryPattern gpu_soak --seconds 3 --steps 150)
soak(KeepsEveryPatternInWholeBlocks gpu_soak --seconds 2 --steps 150)
set_tests_properties(gpu.Soak.KeepsEveryPatternInWholeBlocks PROPERTIES ENVIRONMENT WARMPOOL_BACKING=whole)
if(TARGET warmpool_cli AND TARGET warmpool_preload)
  soak(KeepsEveryPatternUnderThePreload warmpool_cli run --limit 160MiB --pinned-limit 48MiB --
    $<TARGET_FILE:gpu_soak> --plain --seconds 2 --steps 150)
endif()

add_subdirectory(adapters)
add_subdirectory(preload)
add_subdirectory(python)
add_subdirectory(transport)
