# The workload is also gpu_soak's, in test/gpu.
add_library(soak_workload STATIC allocator.cpp endurance.cpp watchdog.cpp worker.cpp worker_graphs.cpp
  workload.cpp)
target_include_directories(soak_workload PUBLIC ${PROJECT_SOURCE_DIR}/test ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(soak_workload PUBLIC warmpool_cuda_headers Threads::Threads)

add_executable(sim_soak round.cpp sim_soak.cpp simulated_rig.cpp)
set_target_properties(sim_soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
target_link_libraries(sim_soak PRIVATE soak_workload warmpool_internals warmpool_sim)
add_dependencies(concurrent_tests sim_soak)

add_test(NAME soak.ManySeedsReuseNoBlockEarlyAndLeakNothing
  COMMAND sim_soak --operations 200000 --steps 8000 --reach-all)
add_test(NAME soak.TheGpusWorkloadHasNoRaceOfItsOwn COMMAND sim_soak --seconds 1 --steps 50)
add_test(NAME soak.ThreadsThatTakeTurnsFinish COMMAND sim_soak --seconds 1 --threads 4 --steps 50 --in-turn)
set_tests_properties(soak.ManySeedsReuseNoBlockEarlyAndLeakNothing soak.TheGpusWorkloadHasNoRaceOfItsOwn
  soak.ThreadsThatTakeTurnsFinish PROPERTIES LABELS concurrent TIMEOUT 900 ENVIRONMENT WARMPOOL_DRIVER=sim)

# The sanitizers' runtimes must be loaded before any preload.
if(TARGET warmpool_cli AND TARGET warmpool_preload AND NOT WARMPOOL_SANITIZE)
  add_test(NAME soak.PlainCallsUnderThePreloadReuseNoBlockEarly
    COMMAND warmpool_cli run --sim --limit 160MiB --pinned-limit 48MiB --
      $<TARGET_FILE:sim_soak> --plain --seconds 1 --steps 50)
endif()
