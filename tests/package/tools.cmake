# Installs the tools of the build in BUILD, moves them, and runs each.
cmake_minimum_required(VERSION 3.16)
include(${CMAKE_CURRENT_LIST_DIR}/run.cmake)

file(REMOVE_RECURSE ${WORK})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/installed --component tools)
file(RENAME ${WORK}/installed ${WORK}/moved)
foreach(tool activo-upload activo-jobs activo-queue)
  run(${WORK}/moved/bin/${tool} --help)
endforeach()
file(REMOVE_RECURSE ${WORK})
