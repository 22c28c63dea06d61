find_program(gdb gdb)
if(NOT gdb OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT ACTIVO_INSTALL)
  file(APPEND ${skipped}
       "Skipped: the \"gdb:\" tests, which need gdb on Linux. ./run test --all installs it.\n")
  return()
endif()

function(activo_gdb_test title program)
  add_executable(${program} debuggee.cpp ${ARGN})
  target_link_libraries(${program} PRIVATE activo::activo)
  target_compile_options(${program} PRIVATE -O0 -g2)
  if(cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    target_compile_features(${program} PRIVATE cxx_std_20)
  endif()
  activo_test("gdb: ${title}" ${CMAKE_COMMAND} -DGDB=${gdb} -DPROGRAM=$<TARGET_FILE:${program}>
              -DBUILD=${PROJECT_BINARY_DIR} -DDATA=${CMAKE_INSTALL_DATADIR}
              -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${program}
              -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
endfunction()

activo_gdb_test("handles and stacks, header-only" debuggee)
# This build's activo::compiled is optimised and has no debug information, so it is built anew.
if(NOT ACTIVO_LINT)
  activo_gdb_test("handles and stacks, compiled separately" split_debuggee
                  ${PROJECT_SOURCE_DIR}/cmake/compiled/core.cpp)
  target_compile_definitions(split_debuggee PRIVATE ACTIVO_SEPARATE_COMPILATION)
endif()
