if(NOT TARGET warmpool_python)
  warmpool_skip_test(gpu.Python.NeedsThePackage
    "the Python package needs nanobind and Python's headers")
  return()
endif()

get_target_property(python warmpool_python WARMPOOL_PYTHON)

# A process each, so that a fault in one does not fail the others.
function(add_framework_test name file)
  add_test(NAME gpu.Python.${name}
    COMMAND ${python} -B ${PROJECT_SOURCE_DIR}/test/python/run.py ${PROJECT_BINARY_DIR}
      --needs numpy ${ARGN} -- ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(gpu.Python.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 240)
endfunction()

add_framework_test(Pytorch test_torch.py torch)
add_framework_test(PytorchGraphs test_torch_graphs.py torch)
add_framework_test(PytorchHistory test_torch_history.py torch)
add_framework_test(PytorchKernels test_kernels.py torch)
add_framework_test(PytorchLastingState test_torch_lasting_state.py torch)
add_framework_test(PytorchMemPools test_torch_mem_pools.py torch)
add_framework_test(PytorchPinned test_torch_pinned.py torch)
add_framework_test(PytorchPause test_torch_pause.py torch)
add_framework_test(PytorchProcesses test_torch_processes.py torch)
add_framework_test(PytorchStacks test_training_stacks.py torch)
add_framework_test(PytorchStartup test_torch_startup.py torch)
add_framework_test(PytorchRegions test_torch_regions.py torch)
# They take most of the device.
set_tests_properties(gpu.Python.PytorchGraphs gpu.Python.PytorchMemPools PROPERTIES RUN_SERIAL ON)
add_framework_test(Cupy test_cupy.py cupy)
add_framework_test(Numba test_numba.py numba_cuda)
add_framework_test(Rmm test_rmm.py rmm cupy torch)
add_framework_test(Startup test_startup_variable.py torch cupy numba_cuda)
add_framework_test(Together test_together.py torch cupy numba_cuda)
