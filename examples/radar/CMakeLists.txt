if(NOT WARMPOOL_HAVE_CUFFT)
  return()
endif()

find_package(nlohmann_json 3 REQUIRED)

# All that does not use warmpool.
add_library(radar_core OBJECT
  chain.cu scene.cpp variants/plain.cu
  harness/fresh_process.cpp harness/main.cpp harness/measure.cpp harness/report.cpp)
warmpool_join_sources(radar_core)
target_include_directories(radar_core PUBLIC .)
target_link_libraries(radar_core
  PUBLIC CUDA::cufft CUDA::cudart_static Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json)

add_executable(radar variants/all.cpp variants/async.cu variants/by_hand.cu variants/warmpool.cu)
target_link_libraries(radar PRIVATE radar_core warmpool::warmpool)

add_executable(radar-plain variants/only_plain.cpp)
target_link_libraries(radar-plain PRIVATE radar_core)
