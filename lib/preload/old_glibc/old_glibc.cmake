# Lets the preload load on glibc 2.28, whichever glibc it is built with. When a test reports a
# newer symbol, add it below if glibc only moved it, or else to newer_calls.cpp.

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(first_version GLIBC_2.2.5)
  set(setname_version GLIBC_2.12)
  set(setclock_version GLIBC_2.3.3)
else()
  set(first_version GLIBC_2.17)
  set(setname_version GLIBC_2.17)
  set(setclock_version GLIBC_2.17)
endif()

# link_as_before(<soname> <symbol>[@<version>]...)
# glibc 2.34 moved these into libc. Linking to an empty likeness of their old library records its
# name with their old versions, which every later glibc still serves. A .symver would record libc's
# name, and a loader before 2.30 refuses a symbol that is not in the library named.
function(link_as_before soname)
  set(source "")
  set(versions ${first_version})
  foreach(entry IN LISTS ARGN)
    string(REPLACE "@" ";" entry "${entry}@${first_version}")
    list(GET entry 0 symbol)
    list(GET entry 1 version)
    string(APPEND source "void ${symbol}(void) {}\n")
    string(APPEND symbols_${version} " ${symbol};")
    list(APPEND versions ${version})
  endforeach()
  list(REMOVE_DUPLICATES versions)
  set(script "")
  foreach(version IN LISTS versions)
    string(APPEND script "${version} { global:${symbols_${version}} };\n")
  endforeach()

  string(MAKE_C_IDENTIFIER "warmpool_old_${soname}" target)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${target})
  file(CONFIGURE OUTPUT ${stem}.c CONTENT "${source}")
  file(CONFIGURE OUTPUT ${stem}.map CONTENT "${script}")
  add_library(${target} SHARED ${stem}.c)
  set_target_properties(${target} PROPERTIES
    NO_SONAME ON C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(${target} PRIVATE -fno-builtin)
  target_link_options(${target} PRIVATE
    -nostdlib LINKER:-soname,${soname} LINKER:--version-script=${stem}.map)
  target_link_libraries(warmpool_preload PRIVATE ${target})
endfunction()

link_as_before(libdl.so.2 dladdr dlclose dlerror dlvsym)
link_as_before(libpthread.so.0
  __pthread_key_create pthread_condattr_setclock@${setclock_version}
  pthread_create pthread_detach pthread_getspecific pthread_join
  pthread_key_create pthread_key_delete pthread_kill pthread_mutex_timedlock pthread_mutex_trylock
  pthread_once pthread_rwlock_destroy pthread_rwlock_init pthread_rwlock_rdlock
  pthread_rwlock_tryrdlock pthread_rwlock_trywrlock pthread_rwlock_unlock pthread_rwlock_wrlock
  pthread_setname_np@${setname_version} pthread_setspecific pthread_sigmask
  sem_destroy sem_init sem_post sem_timedwait sem_trywait sem_wait)
set_target_properties(warmpool_preload PROPERTIES SKIP_BUILD_RPATH ON)

# Each __wrap_ name in these files takes the place of the original, for the static libstdc++ too.
foreach(name newer_calls.cpp timed_waits.cpp)
  set(source ${CMAKE_CURRENT_LIST_DIR}/${name})
  target_sources(warmpool_preload PRIVATE ${source})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REGEX MATCHALL "__wrap_[A-Za-z0-9_]+" wrapped "${text}")
  list(TRANSFORM wrapped REPLACE "^__wrap_" "LINKER:--wrap=")
  target_link_options(warmpool_preload PRIVATE ${wrapped})
endforeach()
