# The install rules. The components are
#   warmpool_runtime      the shared library, the simulated driver and the licences
#   warmpool_command      the command, the preload and the manual
#   warmpool_development  headers, the static library, and the files for CMake and pkg-config

include(CMakePackageConfigHelpers)

install(TARGETS warmpool warmpool_static EXPORT warmpool
  LIBRARY COMPONENT warmpool_runtime NAMELINK_COMPONENT warmpool_development
  ARCHIVE COMPONENT warmpool_development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/warmpool TYPE INCLUDE COMPONENT warmpool_development)

# In a folder that the loader never searches, since it has the real driver's name.
install(TARGETS warmpool_sim
  LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/warmpool/sim COMPONENT warmpool_runtime NAMELINK_SKIP)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE
  DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/warmpool COMPONENT warmpool_runtime)

foreach(target warmpool_cli warmpool_preload)
  if(TARGET ${target})
    install(TARGETS ${target} RUNTIME COMPONENT warmpool_command LIBRARY COMPONENT warmpool_command)
  endif()
endforeach()

# The headers and the messages refer to the pages by their paths under docs/.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs
  DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/warmpool COMPONENT warmpool_command)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/warmpool COMPONENT warmpool_command)

# The targets depend on no other package, so their file is the whole configuration.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/warmpool)
install(EXPORT warmpool NAMESPACE warmpool:: FILE warmpoolConfig.cmake
  DESTINATION ${package_folder} COMPONENT warmpool_development)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/warmpoolConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/warmpoolConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT warmpool_development)

# Relative to the file itself, so that it holds wherever a tarball is unpacked.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}"
  OUTPUT_VARIABLE includedir_from_libdir)
configure_file(${CMAKE_CURRENT_LIST_DIR}/warmpool.pc.in package/warmpool.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/warmpool.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT warmpool_development)

if(PROJECT_IS_TOP_LEVEL)
  include(${CMAKE_CURRENT_LIST_DIR}/Packages.cmake)
endif()
