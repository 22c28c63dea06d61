include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/activo-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/activo-brokers.cmake")

# Only on request, since looking for its libraries could change which ones the user's project finds.
if(";${activo_FIND_COMPONENTS};" MATCHES ";upload;")
  if(NOT TARGET activo::upload)
    add_subdirectory("${CMAKE_CURRENT_LIST_DIR}/../../activo/upload/library"
                     "${CMAKE_BINARY_DIR}/activo-upload" EXCLUDE_FROM_ALL)
  endif()
  set(activo_upload_FOUND TRUE)
endif()
