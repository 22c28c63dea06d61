# A user's project that compiles activo separately. It gets activo in the way that HOW names.
cmake_minimum_required(VERSION 3.16)
project(user LANGUAGES CXX)

if(HOW STREQUAL "find_package")
  find_package(activo REQUIRED)
  find_package(activo REQUIRED) # As a second dependency would.
else()
  include(FetchContent)
  FetchContent_Declare(activo SOURCE_DIR ${ACTIVO_SOURCE})
  FetchContent_MakeAvailable(activo)
endif()

add_executable(user main.cpp relay.cpp)
target_link_libraries(user PRIVATE activo::compiled)
