# Builds and runs a user's program against activo, in the way that HOW names.
cmake_minimum_required(VERSION 3.16)
include(${CMAKE_CURRENT_LIST_DIR}/run.cmake)

file(REMOVE_RECURSE ${WORK})
file(MAKE_DIRECTORY ${WORK}/user)
set(compiler -DCMAKE_CXX_COMPILER=${CXX})

if(HOW MATCHES "find_package|pkg-config")
  # Nothing is built, and the installed tree is moved.
  run(${CMAKE_COMMAND} -S ${SOURCE} -B ${WORK}/build ${compiler})
  run(${CMAKE_COMMAND} --install ${WORK}/build --prefix ${WORK}/installed)
  file(RENAME ${WORK}/installed ${WORK}/moved)
endif()

if(HOW STREQUAL "find_package")
  execute_process(COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${WORK}/lacking ${compiler}
                          -DHOW=${HOW} -DCMAKE_PREFIX_PATH=${WORK}/moved -DCOMPONENT=sqlite
                          -DCMAKE_DISABLE_FIND_PACKAGE_SQLite3=ON
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE error)
  if(NOT failed OR NOT error MATCHES "libsqlite3-dev")
    message(FATAL_ERROR "A component whose library is missing was not refused:\n${error}")
  endif()
endif()

if(HOW MATCHES "pkg-config|plain")
  set(flags -I${SOURCE}/include -pthread)
  set(program ${SOURCE}/examples/wrap_a_class.cpp)
  if(HOW STREQUAL "pkg-config")
    set(program ${CMAKE_CURRENT_LIST_DIR}/user.cpp)
    set(ENV{PKG_CONFIG_PATH} ${WORK}/moved/share/pkgconfig)
    run(${PKG_CONFIG} --cflags --libs activo)
    separate_arguments(flags UNIX_COMMAND "${output}")
  endif()
  run(${CXX} -std=c++17 ${program} ${flags} -o ${WORK}/user/user)
else()
  run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${WORK}/user ${compiler} -DHOW=${HOW}
      -DACTIVO_SOURCE=${SOURCE} -DCMAKE_PREFIX_PATH=${WORK}/moved -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)
  run(${CMAKE_COMMAND} --build ${WORK}/user)
  file(STRINGS ${WORK}/user/compile_commands.json commands REGEX "\"command\"")
  list(LENGTH commands count)
  if(NOT count EQUAL 1 OR commands MATCHES " -W")
    message(FATAL_ERROR "activo's own targets or flags reached the user:\n${commands}")
  endif()
endif()
run(${WORK}/user/user)
if(CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux" AND NOT HOW STREQUAL "plain")
  run(nm --dynamic --demangle ${WORK}/user/user)
  if(NOT output MATCHES "context\\(\\)::current")
    message(FATAL_ERROR "A plugin could not see which call is running")
  endif()
endif()
file(REMOVE_RECURSE ${WORK})
