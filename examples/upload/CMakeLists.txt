add_subdirectory(library)

# What the three tools share. They call the library through <activo/upload.hpp> alone.
add_library(tool_parts STATIC headers.cpp options.cpp plan.cpp signals.cpp sizes.cpp text_file.cpp)
target_include_directories(tool_parts PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tool_parts PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(tool_parts PUBLIC activo::upload nlohmann_json::nlohmann_json
                                        CURL::libcurl OpenSSL::Crypto CLI11::CLI11)

add_executable(activo-upload batch.cpp command_line.cpp console.cpp main.cpp status.cpp tree.cpp
                             tree_lists.cpp)
target_link_libraries(activo-upload PRIVATE tool_parts)
set_target_properties(tool_parts activo-upload PROPERTIES UNITY_BUILD ON)

# For the tests and benchmarks that include the library's own headers.
add_library(upload_insides INTERFACE)
target_link_libraries(upload_insides INTERFACE tool_parts)
