add_library(upload STATIC command_line.cpp console.cpp digest.cpp file.cpp folder.cpp headers.cpp
                          http.cpp journal.cpp options.cpp signals.cpp sizes.cpp source.cpp
                          status.cpp tus.cpp tus_endpoint.cpp)
set_target_properties(upload PROPERTIES UNITY_BUILD ON)
target_include_directories(upload PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(upload PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(upload PUBLIC activo::activo nlohmann_json::nlohmann_json CURL::libcurl
                                    OpenSSL::Crypto CLI11::CLI11)

add_executable(activo-upload main.cpp)
target_link_libraries(activo-upload PRIVATE upload)
