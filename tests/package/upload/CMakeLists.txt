# A user's project that uploads, header-only and compiled separately.
# It gets activo in the way that HOW names.
cmake_minimum_required(VERSION 3.16)
project(user LANGUAGES CXX)

if(HOW STREQUAL "find_package")
  find_package(activo REQUIRED COMPONENTS upload)
else()
  set(ACTIVO_UPLOAD ON)
  add_subdirectory(${ACTIVO_SOURCE} activo)
endif()

add_executable(user user.cpp)
target_link_libraries(user PRIVATE activo::upload)
add_executable(separate_user user.cpp)
target_link_libraries(separate_user PRIVATE activo::upload activo::compiled)
