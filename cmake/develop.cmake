# Settings for activo's own programs. None of them reaches a project that uses the library.
option(ACTIVO_WERROR "Treat warnings as errors" OFF)
set(ACTIVO_SANITIZE "" CACHE STRING "What to pass to -fsanitize=")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT CMAKE_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD 17)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of a file's time goes to headers that all share, so each target is one translation unit.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(MSVC)
  add_compile_options(/bigobj /permissive- /utf-8)
else()
  string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow
                      $<$<BOOL:${ACTIVO_WERROR}>:-Werror>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ otherwise spends a tenth of its time collecting its own garbage.
  add_compile_options(--param=ggc-min-heapsize=800000)
endif()
if(ACTIVO_SANITIZE)
  add_compile_options(-fsanitize=${ACTIVO_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ACTIVO_SANITIZE})
endif()

# For all but the programs whose own speed matters. g++ compiles this level in half the time of -O2,
# and sooner than -O0, which has to emit every small function. Other compilers are quickest at -O0.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(quick_to_compile -Og)
elseif(NOT MSVC)
  set(quick_to_compile -O0)
endif()

# What the tests and examples link where they can. clang-tidy reads programs joined, and has to see
# all of the library, so for it they are header-only.
set(compiled activo::compiled)
if(ACTIVO_LINT)
  set(compiled activo::activo)
endif()

# Finds the packages that `part` needs. Sets `found`, and says so if the part is left out.
macro(activo_needs found part)
  set(missing "")
  foreach(package ${ARGN})
    find_package(${package} QUIET)
    if(NOT ${package}_FOUND)
      list(APPEND missing ${package})
    endif()
  endforeach()
  set(${found} TRUE)
  if(missing)
    set(${found} FALSE)
    list(JOIN missing ", " missing)
    message(STATUS "activo: leaving out ${part}; not found: ${missing}")
  endif()
endmacro()

# The folder of PostgreSQL's server programs, or nothing. Debian keeps them off the PATH.
file(GLOB debian_postgres /usr/lib/postgresql/*/bin)
find_program(initdb initdb HINTS ${debian_postgres})
if(initdb)
  get_filename_component(postgres_bin ${initdb} DIRECTORY)
endif()
