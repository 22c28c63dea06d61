# Defines activo::sqlite and activo::postgres where their client libraries are found. It runs in the
# user's project, so it does not matter what the machine that installed activo had.
function(activo_broker name package library)
  find_package(${package} QUIET)
  if(TARGET ${library} AND NOT TARGET activo::${name})
    # As visible as activo::activo. The library's own target is not, so its settings are copied.
    get_target_property(installed activo::activo IMPORTED)
    if(installed)
      add_library(activo::${name} INTERFACE IMPORTED)
    else()
      add_library(activo::${name} INTERFACE IMPORTED GLOBAL)
    endif()
    target_include_directories(activo::${name} INTERFACE ${${package}_INCLUDE_DIRS})
    target_link_directories(activo::${name} INTERFACE ${${package}_LIBRARY_DIRS})
    target_link_libraries(activo::${name} INTERFACE activo::activo ${${package}_LIBRARIES})

    if(TARGET activo::compiled AND NOT TARGET activo_compiled_${name})
      activo_compiled_library(activo_compiled_${name} OBJECT
                              "${CMAKE_CURRENT_LIST_DIR}/compiled/${name}.cpp")
      target_link_libraries(activo_compiled_${name} PRIVATE activo::compiled ${library})
    endif()
    activo_with_compiled(activo::${name} activo_compiled_${name})
  endif()
endfunction()

activo_broker(sqlite SQLite3 SQLite::SQLite3)
activo_broker(postgres PostgreSQL PostgreSQL::PostgreSQL)
