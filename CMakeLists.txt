cmake_minimum_required(VERSION 3.16...3.25)

file(STRINGS include/activo/version.hpp version_lines REGEX "^#define ACTIVO_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(activo VERSION ${version} LANGUAGES CXX
        DESCRIPTION "Active objects, futures and resumable tasks for C++17")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(ACTIVO_DEVELOP "Build activo's examples, tools, tests and benchmarks" ${top_level})
option(ACTIVO_INSTALL "Install activo's headers and package files" ${top_level})
option(ACTIVO_UPLOAD "Define activo::upload, which needs libcurl, OpenSSL and nlohmann/json" OFF)

include(GNUInstallDirs)
find_package(Threads REQUIRED)

add_library(activo INTERFACE)
add_library(activo::activo ALIAS activo)
target_include_directories(activo INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(activo INTERFACE cxx_std_17)
target_link_libraries(activo INTERFACE Threads::Threads)
# A program exports its symbols, so that its plugins share its record of each thread's running call.
target_link_options(activo INTERFACE
  $<$<AND:$<PLATFORM_ID:Linux,FreeBSD>,$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:-rdynamic>)

if(ACTIVO_DEVELOP)
  include(cmake/develop.cmake)
endif()
include(cmake/activo-compiled.cmake)
include(cmake/activo-brokers.cmake)

if(ACTIVO_UPLOAD AND NOT ACTIVO_DEVELOP)
  add_subdirectory(examples/apps/upload_library)
endif()

if(ACTIVO_DEVELOP)
  # Only tests and examples link it here. The tools and the benchmarks are header-only.
  target_compile_definitions(activo_compiled PUBLIC ACTIVO_DETAIL_CHECKS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(bench)
  if(ACTIVO_LINT)
    include(cmake/lint.cmake)
  endif()
endif()

if(ACTIVO_INSTALL)
  include(cmake/install.cmake)
endif()
