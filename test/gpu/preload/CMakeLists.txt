# Unchanged programs, each run without and with the preload by compare.py. None links warmpool.

find_program(WARMPOOL_TEST_PYTHON python3 DOC "The Python that has the frameworks to test")
if(NOT WARMPOOL_TEST_PYTHON OR NOT TARGET warmpool_preload OR NOT TARGET warmpool_cli)
  warmpool_skip_test(gpu.Preload.NeedsPythonAndTheCommand "the preload's tests need python3 and WARMPOOL_BUILD_TOOLS")
  return()
endif()

add_custom_target(gpu_preload_programs)
add_dependencies(gpu_preload_programs warmpool_cli)

add_library(unchanged_base OBJECT programs/program.cpp)
add_library(unchanged_cases OBJECT
  programs/capacity.cpp programs/deep_binding.cpp programs/driver_pool.cpp
  programs/captures.cpp programs/contents.cpp programs/copies.cpp programs/errors.cpp
  programs/kernels.cu programs/lifetime.cpp programs/queries.cpp programs/sharing.cpp
  programs/waits.cpp)
warmpool_join_sources(unchanged_cases AS_ONE)
foreach(target unchanged_base unchanged_cases)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/test)
  target_link_libraries(${target} PUBLIC CUDA::toolkit Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

# add_unchanged(<name> <Static|Shared> [SOURCES ...] [LIBRARIES ...]) builds unchanged_<name>.
function(add_unchanged name runtime)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(unchanged_${name} ${ARG_SOURCES})
  target_compile_options(unchanged_${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  set_target_properties(unchanged_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} CUDA_RUNTIME_LIBRARY ${runtime})
  target_link_libraries(unchanged_${name} PRIVATE unchanged_base ${ARG_LIBRARIES}
    $<IF:$<STREQUAL:${runtime},Static>,CUDA::cudart_static,CUDA::cudart>)
  add_dependencies(gpu_preload_programs unchanged_${name})
endfunction()

add_unchanged(static Static LIBRARIES unchanged_cases)
add_unchanged(shared Shared LIBRARIES unchanged_cases)
add_unchanged(thrust Static SOURCES programs/thrust.cu)

# compare(<name> COMMAND ... [WAYS ...] [SERVES ...] [SECONDS <each run's>] [SERIAL]
#         [OPTIONS <of compare.py>...] [ENVIRONMENT ...])
# By default it runs in every way, all at once. SERIAL is for those that fill the device or watch
# its free memory.
function(compare name)
  cmake_parse_arguments(ARG "SERIAL" "SECONDS" "COMMAND;WAYS;SERVES;OPTIONS;ENVIRONMENT" ${ARGN})
  if(NOT ARG_WAYS)
    set(ARG_WAYS default deferred mapped staged-zero)
  endif()
  if(NOT ARG_SERVES)
    set(ARG_SERVES "device allocations")
  endif()
  if(NOT ARG_SECONDS)
    set(ARG_SECONDS 45)
  endif()
  list(LENGTH ARG_WAYS ways)
  math(EXPR runs "${ways} + 1")
  math(EXPR timeout "${runs} * (${ARG_SECONDS} + 5)")
  if(ARG_SERIAL)
    list(APPEND ARG_OPTIONS --serial)
  endif()
  add_test(NAME gpu.Preload.${name}
    COMMAND ${WARMPOOL_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/compare.py
      --warmpool $<TARGET_FILE:warmpool_cli> --ways ${ARG_WAYS} --serves ${ARG_SERVES} ${ARG_OPTIONS}
      --seconds ${ARG_SECONDS} -- ${ARG_COMMAND})
  # The cost makes ctest start the slow ones first.
  set_tests_properties(gpu.Preload.${name} PROPERTIES
    LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT ${timeout} PROCESSORS ${runs} COST ${ARG_SECONDS}
    RUN_SERIAL ${ARG_SERIAL} ENVIRONMENT "${ARG_ENVIRONMENT}")
endfunction()

set(program $<TARGET_FILE:unchanged_static>)
set(both "device allocations" "pinned allocations")
set(waiting_ways default mapped staged-zero)

compare(OddSizesGetTheSameAnswers COMMAND ${program} odd-sizes
  WAYS default mapped SERVES ${both} "pitched allocations")
compare(BadFreesGetTheSameErrors COMMAND ${program} bad-frees SERVES ${both})
compare(RegistrationGetsTheSameErrors COMMAND ${program} registration WAYS default SERVES ${both})
compare(OrderedFreesGetTheSameErrors COMMAND ${program} ordered-frees SERVES "stream-ordered frees")
compare(CallsAfterAFaultGetTheSameErrors COMMAND ${program} after-a-fault synchronize)
compare(FreeReportsAFault COMMAND ${program} after-a-fault free WAYS default)
compare(RangesAreThoseAskedFor COMMAND ${program} ranges WAYS default mapped SERVES ${both})
compare(PointerAttributesAreTheSame COMMAND ${program} attributes WAYS default SERVES ${both})
compare(ReusedBlocksHaveNewIdentities COMMAND ${program} identities WAYS default)
compare(PinnedFlagsAreTheSame COMMAND ${program} pinned-flags WAYS default SERVES ${both})
compare(BlocksAreAlignedNoWorse COMMAND ${program} alignment WAYS default mapped SERVES ${both})

compare(CallsDuringCapturesGetTheSameErrors COMMAND ${program} calls-during-captures SERVES ${both})
compare(CaptureSurvivesAThreadThatFrees COMMAND ${program} capture-beside-frees SERVES ${both})
compare(FreesWaitForTheDevice COMMAND ${program} frees-wait WAYS ${waiting_ways} SERVES ${both})
compare(BusyBlocksAreNotReused COMMAND ${program} blocks-in-flight SERVES ${both})
compare(OrderedFreesDoNotWaitForAKernel COMMAND ${program} kernel-waits-for-host
  SERVES "stream-ordered frees")
compare(AWaitingFreeHoldsUpACaptureNoLonger COMMAND ${program} kernel-waits-for-capture WAYS default)
compare(PageableCopiesKeepTheirOrderAndBytes COMMAND ${program} pageable-copies
  WAYS default staged-zero SERVES "device allocations" copies)
compare(PitchedCopiesKeepTheirBytes COMMAND ${program} pitched-copies WAYS default mapped SERVES copies)
compare(CopiesWaitAsTheDriversDo COMMAND ${program} copy-order WAYS default SERVES copies)
compare(EarlyStartLeavesLateDevicesAlone COMMAND ${program} late-devices WAYS early)
compare(EarlyStartChangesNoResult COMMAND $<TARGET_FILE:unchanged_thrust> thrust
  WAYS early OPTIONS --says "early-start has started CUDA")
compare(ManagedBlocksAreSharedAndFreedAlike COMMAND ${program} managed-blocks WAYS default
  SERVES "managed allocations")
compare(ZeroClearsReusedBlocks COMMAND ${program} reused-blocks WAYS staged-zero SERVES ${both})
compare(SharedRuntimeIsServed COMMAND $<TARGET_FILE:unchanged_shared> blocks-in-flight
  WAYS default SERVES ${both})

compare(FreesAtExitAreClean COMMAND ${program} free-at-exit SERVES ${both})
compare(ForksHarmNobody COMMAND ${program} forks SERVES ${both})
compare(DevicesRevealedLateCount COMMAND ${program} late-devices WAYS default)
compare(ResetEndsOldBlocks COMMAND ${program} resets SERIAL SECONDS 10 SERVES ${both})

compare(IpcWorksWithTheExporterPreloaded COMMAND ${program} share exporter WAYS default)
compare(IpcWorksWithTheImporterPreloaded COMMAND ${program} share importer WAYS default mapped)
compare(IpcWorksWithBothPreloaded COMMAND ${program} share both
  WAYS default deferred OPTIONS --processes 2)
compare(RefusedExportNamesTheSetting COMMAND ${program} export-may-fail
  WAYS mapped OPTIONS --says WARMPOOL_BACKING=whole)

compare(CachedMemoryCountsAsFree COMMAND ${program} sizes-by-free-memory
  WAYS default deferred mapped SERIAL SECONDS 10)
compare(OtherCallsGetCachedMemory COMMAND ${program} others-need-the-cache
  WAYS default deferred mapped SERIAL SECONDS 10 OPTIONS --says "gave back cached memory")

compare(TheDriversPoolKeepsAFramesMemory COMMAND ${program} ordered-frames WAYS default)
compare(ALimitCoversEveryWayToAllocate COMMAND ${program} within-a-limit WAYS limited)

add_library(unchanged_plugin MODULE programs/plugin.cpp)
target_link_libraries(unchanged_plugin PRIVATE CUDA::toolkit ${CMAKE_DL_LIBS})
add_dependencies(unchanged_static unchanged_plugin)
compare(DeeplyBoundLibraryFreesPooledBlocks
  COMMAND ${program} deep-binding $<TARGET_FILE:unchanged_plugin> WAYS default SERVES "device frees" "pinned frees")

# The runtime's way to cuInit, and the real driver's times, show only on a GPU.
foreach(flag observe summary)
  add_test(NAME gpu.Preload.ReportSeesTheRuntimeStartAndFreesWait.${flag}
    COMMAND ${WARMPOOL_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/check_report.py
      $<TARGET_FILE:warmpool_cli> --${flag} ${program} frees-wait)
  set_tests_properties(gpu.Preload.ReportSeesTheRuntimeStartAndFreesWait.${flag} PROPERTIES
    LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 60)
endforeach()

compare(ThrustGivesTheSameResults COMMAND $<TARGET_FILE:unchanged_thrust> thrust)

# compare_library(<Name> <header>)
function(compare_library name header)
  string(TOLOWER ${name} library)
  # A toolkit installed in parts may have the library without its header.
  find_path(WARMPOOL_TEST_${library}_DIR ${header} HINTS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
  if(NOT TARGET CUDA::${library} OR NOT WARMPOOL_TEST_${library}_DIR)
    warmpool_skip_test(gpu.Preload.${name}GivesTheSameResults "the toolkit has no ${library}")
    return()
  endif()
  add_unchanged(${library} Static SOURCES programs/${library}.cpp LIBRARIES CUDA::${library})
  set(command $<TARGET_FILE:unchanged_${library}> ${library})
  compare(${name}GivesTheSameResults COMMAND ${command} SECONDS 40)
  compare(${name}GetsCachedMemory COMMAND ${command} full WAYS default SERIAL SECONDS 15)
endfunction()

compare_library(Cublas cublas_v2.h)
compare_library(Cufft cufft.h)
# cuSOLVER needs these two.
if(TARGET unchanged_cublas AND TARGET CUDA::cusparse)
  compare_library(Cusolver cusolverDn.h)
else()
  warmpool_skip_test(gpu.Preload.CusolverGivesTheSameResults "the toolkit has no cublas or no cusparse")
endif()

set(python ${WARMPOOL_TEST_PYTHON} -B)
set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/frameworks)
set(once WAYS default SECONDS 60)

compare(PytorchGivesTheSameResults COMMAND ${python} ${scripts}/torch_training.py
  ${once} OPTIONS --modules torch numpy)
compare(PytorchWithoutItsCacheGivesTheSameResults COMMAND ${python} ${scripts}/torch_training.py
  WAYS default deferred SECONDS 60 SERVES "device frees" OPTIONS --modules torch numpy
  ENVIRONMENT PYTORCH_NO_CUDA_MEMORY_CACHING=1)
compare(CupyGivesTheSameResults COMMAND ${python} ${scripts}/cupy_signals.py
  ${once} OPTIONS --modules cupy)
compare(CupyWithoutItsPoolGivesTheSameResults COMMAND ${python} ${scripts}/cupy_signals.py no-pool
  ${once} SERVES "device frees" OPTIONS --modules cupy)
compare(NumbaGivesTheSameResults COMMAND ${python} ${scripts}/numba_kernels.py
  ${once} SERVES ${both} OPTIONS --modules numba numba_cuda)

# By default JAX takes most of the device. Any kind of allocation counts, since whether its device
# memory comes from cuMemAlloc is XLA's choice.
set(jax COMMAND ${python} ${scripts}/jax_steps.py ${once} SERVES allocations
  OPTIONS --modules jax jax_plugins ENVIRONMENT JAX_PLATFORMS=cuda XLA_PYTHON_CLIENT_PREALLOCATE=false)
compare(JaxGivesTheSameResults ${jax})
compare(JaxWithoutItsPoolGivesTheSameResults ${jax} XLA_PYTHON_CLIENT_ALLOCATOR=platform)

# Open MPI wants a remote shell to exist even for local ranks. They talk through shared memory.
compare(TwoMpiRanksGiveTheSameResults
  COMMAND mpirun -n 2 --bind-to none ${python} ${scripts}/mpi_ranks.py
  ${once} OPTIONS --processes 2 --modules cupy mpi4py
  ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_plm_rsh_agent=sh OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader)
# Port 0 lets two runs go at once.
compare(NcclUnderTorchrunGivesTheSameResults
  COMMAND ${python} -m torch.distributed.run --nnodes 1 --nproc-per-node gpu --rdzv-backend c10d
    --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 ${scripts}/nccl_ranks.py
  ${once} OPTIONS --modules torch numpy
  ENVIRONMENT NCCL_SOCKET_IFNAME=lo PYTHONDONTWRITEBYTECODE=1)
