# A tarball, and a .deb where dpkg can work out its dependencies: `cpack` in the build folder.

set(CPACK_GENERATOR TGZ)
find_program(WARMPOOL_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(WARMPOOL_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_FILE_NAME warmpool-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR warmpool)
set(CPACK_PACKAGE_CONTACT "The warmpool project" CACHE STRING "The maintainer that a .deb names")
set(CPACK_PACKAGE_DESCRIPTION "The library and its headers, the warmpool command, the preload and
a simulated driver. NVIDIA's driver is loaded at run time.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
# Whatever the umask of whoever builds it.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)
# A source package would take in the build folders. `git archive` makes one.
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# `top` has ncurses compiled in, but reads the descriptions of terminals from this package.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ncurses-base)
# Written here because CPack's own list would offer the simulated driver as libcuda.
set(control ${PROJECT_BINARY_DIR}/package)
file(CONFIGURE OUTPUT ${control}/shlibs CONTENT
  "libwarmpool ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} warmpool (>= ${PROJECT_VERSION})\n")
file(CONFIGURE OUTPUT ${control}/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

include(CPack)
