warmpool_add_test(torch_block_tracker_test SOURCES block_tracker_test.cpp
  LIBRARIES warmpool_internals warmpool_sim PREFIX python. ENVIRONMENT WARMPOOL_DRIVER=sim)

if(NOT TARGET warmpool_python OR NOT TARGET warmpool_cli OR NOT TARGET warmpool_preload)
  warmpool_skip_test(python.NeedsThePackage "it needs nanobind, Python's headers, the command and no WARMPOOL_SANITIZE")
  return()
endif()

# add_helper(<name>) builds test/libpython_<name>.so.
function(add_helper name)
  add_library(python_${name} MODULE ${name}.cpp)
  set_target_properties(python_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  target_include_directories(python_${name} PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_link_libraries(python_${name} PRIVATE warmpool_sim)
endfunction()

get_target_property(python warmpool_python WARMPOOL_PYTHON)
set(run ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${PROJECT_BINARY_DIR})

# add_pytest(<name> <the arguments of run.py>...)
function(add_pytest name)
  add_test(NAME python.${name} COMMAND ${run} ${ARGN})
  set_tests_properties(python.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

add_helper(controls)
add_pytest(Package --sim --needs numpy -- ${CMAKE_CURRENT_SOURCE_DIR})

if(NOT WARMPOOL_HAVE_NVCC OR CUDAToolkit_VERSION_MAJOR LESS 13)
  warmpool_skip_test(python.NeedsTheToolkit "PyTorch on the simulated driver needs the headers of CUDA 13's runtime")
  return()
endif()
add_helper(simulated_runtime)
file(GLOB torch_tests CONFIGURE_DEPENDS ../gpu/python/test_torch*.py)
add_pytest(PytorchOnTheSimulatedDriver --sim --runtime --needs torch numpy -- ${torch_tests})
