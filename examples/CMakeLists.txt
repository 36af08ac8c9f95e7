add_subdirectory(radar)

# Its own CMakeLists.txt is for an installed warmpool.
add_executable(first first/first.cpp)
target_link_libraries(first PRIVATE warmpool::warmpool)

if(WARMPOOL_HAVE_NVCC)
  add_executable(blur blur.cu)
  target_link_libraries(blur PRIVATE warmpool::warmpool)
  add_executable(cub-workspace cub_workspace.cu)
  target_link_libraries(cub-workspace PRIVATE warmpool::warmpool)
endif()
