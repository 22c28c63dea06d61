# Defines activo::upload. It is installed as source and compiled in the user's project, so it gets
# that project's compiler and libraries.
cmake_minimum_required(VERSION 3.16...3.25)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "activo::upload needs Linux")
endif()
foreach(needed CURL:CURL::libcurl OpenSSL:OpenSSL::Crypto
               nlohmann_json:nlohmann_json::nlohmann_json)
  string(REGEX MATCH "^([^:]+):(.*)" needed ${needed})
  if(NOT TARGET ${CMAKE_MATCH_2})
    find_package(${CMAKE_MATCH_1} REQUIRED)
  endif()
endforeach()

set(sources block_sums.cpp checks.cpp copy.cpp digest.cpp file.cpp folder.cpp http.cpp journal.cpp
            source.cpp syncer.cpp tus.cpp tus_endpoint.cpp tus_server.cpp upload.cpp uploader.cpp)
add_library(activo_upload STATIC ${sources})
add_library(activo::upload ALIAS activo_upload)

# Beside activo::compiled, a second build of the sources takes the archive's place. The core's
# objects come with it, or the linker could take the archive for its inline copy of the core.
activo_compiled_library(activo_compiled_upload OBJECT ${sources})
target_link_libraries(activo_compiled_upload PRIVATE activo::compiled)
activo_with_compiled(activo_upload activo_compiled_upload activo_compiled)

foreach(library activo_upload activo_compiled_upload)
  set_target_properties(${library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                                              POSITION_INDEPENDENT_CODE ON AUTOMOC OFF)
  target_compile_definitions(${library} PRIVATE _FILE_OFFSET_BITS=64)
  target_link_libraries(${library} PUBLIC activo::activo
                        PRIVATE CURL::libcurl OpenSSL::Crypto nlohmann_json::nlohmann_json)
endforeach()
