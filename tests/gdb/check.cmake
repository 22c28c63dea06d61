# Installs activo, and has gdb run check.py on PROGRAM with the installed script.
cmake_minimum_required(VERSION 3.16)
include(${CMAKE_CURRENT_LIST_DIR}/../package/run.cmake)

file(REMOVE_RECURSE ${WORK})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK})
set(ENV{DEBUGINFOD_URLS} "") # Or gdb may ask a server for the system's debug information.
run(${GDB} -batch -nx -cd ${WORK} -x ${WORK}/${DATA}/activo/gdb/activo.py
    -x ${CMAKE_CURRENT_LIST_DIR}/check.py ${PROGRAM})
# gdb goes on after an error in a script or a printer.
if(output MATCHES "Python Exception|Traceback" OR NOT output MATCHES "All checks have passed")
  message(FATAL_ERROR "${output}")
endif()
file(REMOVE_RECURSE ${WORK})
