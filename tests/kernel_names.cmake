# cmake -DINCLUDE=include -P kernel_names.cmake
# Fails if the code of the kernel or of its seams includes a feature's header, or names a feature's
# class, or has a feature's word in one of its own names. Comments may give a feature as an example.
cmake_minimum_required(VERSION 3.16)
include(${CMAKE_CURRENT_LIST_DIR}/feature_names.cmake)

set(detail ${INCLUDE}/activo/detail)
file(GLOB_RECURSE features ${detail}/features/*.hpp ${detail}/orders/*.hpp)
feature_names(classes ${features})
list(JOIN classes "|" classes)
set(words "guard|capacity|room|replac|key|pool[^e]|member|task|coroutine|periodic|tick|trac|fair")

set(faults "")
file(GLOB headers ${detail}/kernel/*.hpp ${detail}/seams/*.hpp)
foreach(header IN LISTS headers)
  file(READ ${header} code)
  if(code MATCHES "#include \"activo/(detail/(features|orders)/[a-z_/]+|[a-z_]+)\\.hpp"
     AND NOT CMAKE_MATCH_1 MATCHES "^(errors|message|stats)$")
    string(APPEND faults "  ${header} includes ${CMAKE_MATCH_1}.hpp\n")
  endif()
  string(REGEX REPLACE "//[^\n]*|\"[^\"\n]*\"|std::[a-z_]+" "" code "${code}")
  if(code MATCHES "[^A-Za-z_](${classes})[^A-Za-z_]")
    string(APPEND faults "  ${header} names ${CMAKE_MATCH_1}\n")
  endif()
  string(TOLOWER "${code}" code)
  if(code MATCHES "[a-z_]*(${words})[a-z_]*")
    string(APPEND faults "  ${header} has the name ${CMAKE_MATCH_0}\n")
  endif()
endforeach()

if(faults)
  message(FATAL_ERROR "The kernel knows a feature:\n${faults}")
endif()
