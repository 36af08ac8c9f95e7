file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(warmpool_term STATIC ${sources})
warmpool_join_sources(warmpool_term)
target_include_directories(warmpool_term PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(warmpool_term PUBLIC warmpool_internals)

# The static libraries come first. With them `warmpool run` has no more libraries to load, and a
# wheel or a tarball needs no ncurses where it is installed.
find_path(WARMPOOL_CURSES_INCLUDE_DIR curses.h PATH_SUFFIXES ncursesw)
find_library(WARMPOOL_CURSES_LIBRARY NAMES libncursesw.a ncursesw)
find_library(WARMPOOL_TERMINFO_LIBRARY NAMES libtinfow.a libtinfo.a tinfow tinfo ncursesw)
if(WARMPOOL_CURSES_INCLUDE_DIR AND WARMPOOL_CURSES_LIBRARY)
  add_library(warmpool_terminal STATIC curses/terminal.cpp)
  target_include_directories(warmpool_terminal SYSTEM PRIVATE ${WARMPOOL_CURSES_INCLUDE_DIR})
  target_compile_definitions(warmpool_terminal INTERFACE WARMPOOL_HAVE_CURSES)
  target_link_libraries(warmpool_terminal
    PUBLIC warmpool_term PRIVATE ${WARMPOOL_CURSES_LIBRARY} ${WARMPOOL_TERMINFO_LIBRARY})
else()
  message(WARNING "ncurses (libncurses-dev) was not found, so `warmpool top` will repeat `warmpool stats`")
endif()
