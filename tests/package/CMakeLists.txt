# A user's project, which gets activo in the way that HOW names.
cmake_minimum_required(VERSION 3.16)
project(user LANGUAGES CXX)

if(HOW STREQUAL "find_package")
  find_package(activo 0.1 REQUIRED ${COMPONENT})
elseif(HOW STREQUAL "add_subdirectory")
  add_subdirectory(${ACTIVO_SOURCE} activo)
else()
  include(FetchContent)
  FetchContent_Declare(activo SOURCE_DIR ${ACTIVO_SOURCE})
  FetchContent_MakeAvailable(activo)
endif()

add_executable(user user.cpp)
target_link_libraries(user PRIVATE activo::activo)
