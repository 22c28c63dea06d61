add_library(upload STATIC digest.cpp file.cpp folder.cpp headers.cpp http.cpp journal.cpp sizes.cpp
                          options.cpp signals.cpp source.cpp tus.cpp tus_endpoint.cpp)
target_include_directories(upload PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(upload PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(upload PUBLIC activo::activo nlohmann_json::nlohmann_json CURL::libcurl
                                    OpenSSL::Crypto CLI11::CLI11)

add_executable(activo-upload command_line.cpp console.cpp main.cpp status.cpp)
target_link_libraries(activo-upload PRIVATE upload)
