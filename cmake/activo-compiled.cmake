# Defines activo::compiled. It runs in the user's project, so the library gets that project's
# compiler and flags. Nothing here is built until a target that needs it is.

# Adds a library that is no part of the user's own code.
function(activo_compiled_library name type)
  add_library(${name} ${type} EXCLUDE_FROM_ALL ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF AUTOMOC OFF
                                           EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# Gives the objects of the further arguments to each target that links both `target` and
# activo::compiled. They go in as sources, since what is linked cannot depend on what else is.
function(activo_with_compiled target)
  foreach(library ${ARGN})
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_SOURCES
                 "$<$<BOOL:$<TARGET_PROPERTY:ACTIVO_COMPILED>>:$<TARGET_OBJECTS:${library}>>")
  endforeach()
endfunction()

if(CMAKE_CXX_COMPILER_LOADED AND NOT TARGET activo::compiled)
  activo_compiled_library(activo_compiled STATIC "${CMAKE_CURRENT_LIST_DIR}/compiled/core.cpp")
  add_library(activo::compiled ALIAS activo_compiled)
  target_compile_definitions(activo_compiled PUBLIC ACTIVO_SEPARATE_COMPILATION)
  target_link_libraries(activo_compiled PUBLIC activo::activo)
  set_target_properties(activo_compiled PROPERTIES INTERFACE_ACTIVO_COMPILED ON
                                                   COMPATIBLE_INTERFACE_BOOL ACTIVO_COMPILED)
endif()
