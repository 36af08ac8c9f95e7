# The Python package. pip builds it through pyproject.toml. A build with the tests assembles it in
# python/ of the build folder, if its Python has nanobind.

if(SKBUILD)
  set(required REQUIRED)
elseif(WARMPOOL_SANITIZE)
  return()
elseif(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.deps/python/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.deps/python/bin/python)
elseif(NOT Python_EXECUTABLE)
  find_program(WARMPOOL_TEST_PYTHON python3 DOC "The Python that has the frameworks to test")
  set(Python_EXECUTABLE ${WARMPOOL_TEST_PYTHON})
endif()

find_package(Python 3.10 ${required} COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG ${required} QUIET HINTS ${nanobind_folder})
endif()
if(NOT nanobind_FOUND)
  message(STATUS "No Python with its headers and nanobind was found, so the package is left out")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/warmpool)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(warmpool_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_compile_options(nanobind-static PRIVATE -w)
# In lib, where the library looks for the simulated driver beside itself.
set_target_properties(warmpool_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}/lib WARMPOOL_PYTHON ${Python_EXECUTABLE})
target_compile_definitions(warmpool_python PRIVATE WARMPOOL_PYTHON_VERSION="${PROJECT_VERSION}")
target_link_libraries(warmpool_python PRIVATE warmpool_internals)
target_link_options(warmpool_python PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(warmpool_python warmpool_sim)

# These go beside the package, since Python reads .pth files only there.
set(startup_files warmpool.pth _warmpool_startup.py)

if(SKBUILD)
  install(FILES ${startup_files} DESTINATION . COMPONENT warmpool_python)
  install(TARGETS warmpool_python warmpool_preload warmpool_cli
    LIBRARY DESTINATION warmpool/lib COMPONENT warmpool_python
    RUNTIME DESTINATION warmpool/bin COMPONENT warmpool_python)
  # A wheel cannot hold links, and this is the name that the loader asks for.
  install(PROGRAMS $<TARGET_FILE:warmpool_sim> RENAME libcuda.so.1
    DESTINATION warmpool/lib/sim COMPONENT warmpool_python)
  return()
endif()

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/warmpool
  warmpool/*.py warmpool/*.?pp)
foreach(file IN LISTS files)
  add_custom_command(OUTPUT ${package}/${file} DEPENDS warmpool/${file}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/warmpool/${file} ${package}/${file})
endforeach()
list(TRANSFORM files PREPEND ${package}/)
add_custom_target(warmpool_python_files DEPENDS ${files})
add_dependencies(warmpool_python warmpool_python_files)
foreach(file IN LISTS startup_files)
  configure_file(${file} ${PROJECT_BINARY_DIR}/python/${file} COPYONLY)
endforeach()
file(MAKE_DIRECTORY ${package}/lib)
file(CREATE_LINK ../../../lib/sim ${package}/lib/sim SYMBOLIC)
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)
