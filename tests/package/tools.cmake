# Installs the tools of the build in BUILD, moves them, and asks each for its version.
cmake_minimum_required(VERSION 3.16)
include(${CMAKE_CURRENT_LIST_DIR}/run.cmake)

file(REMOVE_RECURSE ${WORK})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/installed --component tools)
file(RENAME ${WORK}/installed ${WORK}/moved)
foreach(tool activo-upload activo-jobs activo-queue)
  run(${WORK}/moved/bin/${tool} --version)
  if(NOT output STREQUAL "${VERSION}\n")
    message(FATAL_ERROR "${tool} has the version ${output}, and not ${VERSION}")
  endif()
endforeach()
file(REMOVE_RECURSE ${WORK})
