# What the three tools share. Of the upload library they use <activo/upload.hpp>, and its two
# headers for text and addresses.
add_library(tool_parts STATIC headers.cpp options.cpp plan.cpp signals.cpp sizes.cpp text_file.cpp
                              tree.cpp)
target_include_directories(tool_parts PUBLIC . ..)
target_compile_definitions(tool_parts PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(tool_parts PUBLIC activo::upload nlohmann_json::nlohmann_json
                                        CURL::libcurl OpenSSL::Crypto CLI11::CLI11)
set_target_properties(tool_parts PROPERTIES UNITY_BUILD ON)
