# Programs that know nothing of warmpool, for `warmpool run`.

add_executable(bench-preload-replay replay.cpp)
target_link_libraries(bench-preload-replay PRIVATE warmpool_trace warmpool_cuda_headers ${CMAKE_DL_LIBS})

if(NOT WARMPOOL_HAVE_NVCC)
  return()
endif()

foreach(source frames.cu one_block.cu sort.cu pinned.cpp once.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench-preload-${name} ${source})
  target_include_directories(bench-preload-${name} PRIVATE ..)
  target_link_libraries(bench-preload-${name} PRIVATE CUDA::cudart_static Threads::Threads)
endforeach()
