# Builds and runs that project, and checks what was compiled where.
cmake_minimum_required(VERSION 3.16)
include(${CMAKE_CURRENT_LIST_DIR}/../run.cmake)

file(REMOVE_RECURSE ${WORK})
set(compiler -DCMAKE_CXX_COMPILER=${CXX})
if(HOW STREQUAL "find_package")
  run(${CMAKE_COMMAND} -S ${SOURCE} -B ${WORK}/build ${compiler} -DACTIVO_DEVELOP=OFF)
  run(${CMAKE_COMMAND} --install ${WORK}/build --prefix ${WORK}/installed)
  file(RENAME ${WORK}/installed ${WORK}/moved)
endif()

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${WORK}/user ${compiler} -DHOW=${HOW}
    -DACTIVO_SOURCE=${SOURCE} -DCMAKE_PREFIX_PATH=${WORK}/moved -DCMAKE_CXX_FLAGS=-DUSERS_FLAG)
run(${CMAKE_COMMAND} --build ${WORK}/user --verbose)
if(output MATCHES "ACTIVO_DETAIL_CHECKS| -Wall|sqlite\\.cpp|postgres\\.cpp"
   OR NOT output MATCHES "USERS_FLAG[^\n]*core\\.cpp")
  message(FATAL_ERROR "The wrong files or flags were used:\n${output}")
endif()
run(${WORK}/user/user)

file(GLOB_RECURSE objects ${WORK}/user/CMakeFiles/user.dir/*.o)
run(nm --demangle ${objects})
if(output MATCHES "MemoryTable|QueueRules|ThreadDriver|WorkQueue::|Depot::")
  message(FATAL_ERROR "The user's own files compiled ${CMAKE_MATCH_0}")
endif()
file(REMOVE_RECURSE ${WORK})
