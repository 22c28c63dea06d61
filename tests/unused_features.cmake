# cmake -DSOURCE=. -DCXX=c++ -DNM=nm -DWORK=dir -P unused_features.cmake
# Compiles the README's first program header-only, and fails if it holds a symbol of any feature but
# guards. It is not optimised, so that nothing is hidden by inlining.
cmake_minimum_required(VERSION 3.16)
include(${CMAKE_CURRENT_LIST_DIR}/feature_names.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/package/run.cmake)

file(READ ${SOURCE}/README.md readme)
string(REGEX MATCH "```cpp\n([^`]*)```" matched "${readme}")
file(WRITE ${WORK}/readme.cpp "${CMAKE_MATCH_1}")
run(${CXX} -std=c++17 -I${SOURCE}/include -c ${WORK}/readme.cpp -o ${WORK}/readme.o)
run(${NM} --demangle ${WORK}/readme.o)
if(NOT output MATCHES "detail::Guards<")
  message(FATAL_ERROR "The program should hold the feature that it does use")
endif()

set(detail ${SOURCE}/include/activo/detail)
file(GLOB_RECURSE unused ${detail}/features/*.hpp ${detail}/orders/*.hpp)
list(FILTER unused EXCLUDE REGEX "guard[a-z_]*\\.hpp$")
feature_names(classes ${unused})
list(APPEND classes ManualDriver ContinuationCall Join)
list(JOIN classes "|" classes)
if(output MATCHES "[^\n]*detail::(${classes})[^A-Za-z][^\n]*")
  message(FATAL_ERROR "The program holds ${CMAKE_MATCH_1}:\n${CMAKE_MATCH_0}")
endif()
file(REMOVE_RECURSE ${WORK})
