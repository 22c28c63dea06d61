include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/activo-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/activo-compiled.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/activo-brokers.cmake")

# A broker's target exists wherever its library is found. Naming it as a component insists on that.
foreach(activo_broker sqlite postgres)
  if(TARGET activo::${activo_broker})
    set(activo_${activo_broker}_FOUND TRUE)
  elseif(activo_FIND_REQUIRED_${activo_broker})
    set(activo_FOUND FALSE)
    string(CONCAT activo_NOT_FOUND_MESSAGE "activo::${activo_broker} needs its database's client "
           "library, which was not found. On Debian, install libsqlite3-dev or libpq-dev.")
  endif()
endforeach()

# Only on request, since looking for its libraries could change which ones the user's project finds.
if(";${activo_FIND_COMPONENTS};" MATCHES ";upload;")
  if(NOT TARGET activo::upload)
    add_subdirectory("${CMAKE_CURRENT_LIST_DIR}/../../activo/upload"
                     "${CMAKE_BINARY_DIR}/activo-upload" EXCLUDE_FROM_ALL)
  endif()
  set(activo_upload_FOUND TRUE)
endif()
