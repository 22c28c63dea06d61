# Compiles one case of misuse.cpp, and checks that it gives one error, which is ours.
cmake_minimum_required(VERSION 3.16)
if(NOT FLAG)
  set(FLAG -include ${HEADER}) # The precompiled header fits only the usual flags.
endif()
execute_process(COMMAND ${CXX} -std=c++17 -fsyntax-only -I${INCLUDE} ${FLAG}
                        -DMISUSE=${CASE} ${CMAKE_CURRENT_LIST_DIR}/misuse.cpp ERROR_VARIABLE output)
string(REPLACE ";" "," output "${output}")
string(REGEX MATCHALL "error: [^\n]*" errors "${output}")
list(LENGTH errors count)
if(NOT count EQUAL 1 OR NOT errors MATCHES "activo: .*${WORDS}")
  message(FATAL_ERROR "Expected one error with '${WORDS}', but got:\n${output}")
endif()
