activo_needs(has_catch "the tests" Catch2)
if(NOT has_catch)
  return()
endif()
include(${Catch2_DIR}/Catch.cmake)

get_directory_property(usual_options COMPILE_OPTIONS)
add_compile_options(${quick_to_compile})
add_compile_definitions(ACTIVO_DETAIL_CHECKS)

set(time_limit 120)
# What ./run test --all prints at its end.
set(skipped ${PROJECT_BINARY_DIR}/skipped.txt)
file(WRITE ${skipped} "")

function(activo_test_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name} PRIVATE CATCH_CONFIG_FAST_COMPILE)
  target_link_libraries(${name} PRIVATE activo::activo Catch2::Catch2WithMain)
  catch_discover_tests(${name} TEST_PREFIX "${test_prefix}"
                       PROPERTIES TIMEOUT ${time_limit} LABELS ${name})
endfunction()

function(activo_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${time_limit})
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
activo_test_program(core_tests ${core_sources})
target_link_libraries(core_tests PRIVATE ${compiled})

file(GLOB crossing_sources CONFIGURE_DEPENDS stress/crossing/*.cpp)
# Compiles the combinations of features into `target`, with coroutines if the compiler has them.
function(activo_add_crossing target)
  target_sources(${target} PRIVATE ${crossing_sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  target_include_directories(${target} PRIVATE .)
  target_link_libraries(${target} PRIVATE activo::activo)
  if(cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    target_compile_features(${target} PRIVATE cxx_std_20)
  endif()
endfunction()

add_library(stress_crossing OBJECT)
activo_add_crossing(stress_crossing)
target_link_libraries(stress_crossing PRIVATE ${compiled})
add_executable(stress stress/main.cpp stress/round.cpp)
set_target_properties(stress PROPERTIES UNITY_BUILD ON)
target_include_directories(stress PRIVATE .)
target_link_libraries(stress PRIVATE ${compiled} stress_crossing)
# Its rounds are here to race the library as users build it.
set_property(TARGET stress PROPERTY COMPILE_OPTIONS ${usual_options})
# Under a sanitizer the whole is too much work for one test's time limit.
foreach(part RANGE 1 5)
  activo_test("stress: part ${part} of 5" stress ${part} 5)
endforeach()

# With one thread running at a time, ThreadSanitizer would have nothing to find.
if(NOT ACTIVO_SANITIZE STREQUAL "thread")
  activo_test_program(explore_tests explore/explore_test.cpp explore/workers_test.cpp
                      explore/lifetimes_test.cpp explore/unlinking_test.cpp explore/limit_test.cpp
                      explore/explorer.cpp stress/round.cpp)
  target_compile_definitions(explore_tests PRIVATE "ACTIVO_DETAIL_SYNC=\"explore/sync.hpp\"")
endif()

if(UNIX AND NOT ACTIVO_SANITIZE STREQUAL "thread")
  activo_test_program(fault_tests process/faults_test.cpp)
  if(cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    target_compile_features(fault_tests PRIVATE cxx_std_20)
  endif()
endif()

add_executable(static_lifetime process/static_lifetime.cpp)
target_link_libraries(static_lifetime PRIVATE ${compiled})
activo_test("a static proxy outlives a static scheduler" static_lifetime)

add_executable(exit_in_call process/exit_in_call.cpp)
target_link_libraries(exit_in_call PRIVATE ${compiled})
foreach(wait "blocks on it" "has returned its future" "blocks on a call behind it")
  activo_test("a call may exit while one on another scheduler ${wait}" exit_in_call "${wait}")
endforeach()

foreach(example ${single_file_examples} worker_unit_test)
  activo_test("example: ${example}" ${example})
endforeach()

# The queues and the tools. Their folders add what the machine has the packages for.
# It does not depend on the programs that it runs, or make would compile it last and alone.
# It is header-only, as are the libraries that it shares with the tools.
activo_test_program(system_tests)
if(UNIX)
  target_sources(system_tests PRIVATE process/kernel_test.cpp process/notices_test.cpp)
endif()

if(TARGET activo-upload)
  add_subdirectory(upload)
  add_subdirectory(fuzz)
endif()

add_subdirectory(asio)
add_subdirectory(mq)
add_subdirectory(platform)
add_subdirectory(released)

# What ./run test builds without --all.
add_custom_target(quick_tests)
foreach(program core_tests system_tests activo-jobs activo-queue activo-upload mq_worker
                coroutine_tests strict_names)
  if(TARGET ${program})
    add_dependencies(quick_tests ${program})
  endif()
endforeach()

if(MSVC OR ACTIVO_SANITIZE STREQUAL "thread")
  return()
endif()

# clang checks that each path holds a work queue's lock, or not, as the functions' marks say.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_library(locks OBJECT locks.cpp)
  target_link_libraries(locks PRIVATE activo::activo)
  target_compile_definitions(locks PRIVATE ACTIVO_DETAIL_CHECK_LOCKS)
  target_compile_options(locks PRIVATE -Werror=thread-safety)
endif()

# With no case chosen it must compile, which shows that each case fails for its own reason.
add_library(misuse OBJECT misuse.cpp)
target_link_libraries(misuse PRIVATE activo::activo)
# The cases share one precompiled header, which is made anew whenever that file has been compiled.
set(misuse_header ${CMAKE_CURRENT_BINARY_DIR}/misuse.hpp)
file(GENERATE OUTPUT ${misuse_header} CONTENT "#include <activo/activo.hpp>\n")
add_custom_command(OUTPUT ${misuse_header}.gch DEPENDS misuse $<TARGET_OBJECTS:misuse>
                   COMMAND ${CMAKE_CXX_COMPILER} -std=c++17 -I${PROJECT_SOURCE_DIR}/include
                           -x c++-header ${misuse_header} -o ${misuse_header}.gch)
add_custom_target(misuse_header ALL DEPENDS ${misuse_header}.gch)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS misuse.cpp)
file(STRINGS misuse.cpp cases REGEX "MISUSE == ")
foreach(case ${cases})
  string(REGEX MATCH "== ([0-9]+) +// ([^|]*[^| ]) *\\|? *(.*)" matched "${case}")
  activo_test("misuse: ${CMAKE_MATCH_2}" ${CMAKE_COMMAND} -DCXX=${CMAKE_CXX_COMPILER}
              -DINCLUDE=${PROJECT_SOURCE_DIR}/include -DHEADER=${misuse_header}
              -DCASE=${CMAKE_MATCH_1} "-DFLAG=${CMAKE_MATCH_3}"
              "-DWORDS=${CMAKE_MATCH_2}" -P ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cmake)
endforeach()

# The rest tests the build, or replaces what a sanitizer replaces too.
if(ACTIVO_SANITIZE)
  return()
endif()

add_library(stress_meter OBJECT stress/meter.cpp)
set_target_properties(stress_meter PROPERTIES UNITY_BUILD ON COMPILE_OPTIONS "${usual_options}")
target_include_directories(stress_meter PRIVATE .)
add_executable(stress_cost stress/cost.cpp)
activo_add_crossing(stress_cost)
target_compile_options(stress_cost PRIVATE -fsanitize-coverage=trace-pc)
target_compile_definitions(stress_cost PRIVATE "ACTIVO_DETAIL_SYNC=\"stress/still_sync.hpp\"")
target_link_libraries(stress_cost PRIVATE stress_meter)
activo_test("stress: cost grows with the job" stress_cost)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  activo_test_program(resource_tests process/resources_test.cpp)
  target_link_libraries(resource_tests PRIVATE ${compiled} ${CMAKE_DL_LIBS})
  if(cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    add_subdirectory(plugins)
  endif()
endif()

if(TARGET qt_uploader)
  add_subdirectory(qt)
else()
  file(APPEND ${skipped} "Skipped: the \"qt:\" tests, which need Qt 6. ./run test --all installs it.\n")
endif()

add_subdirectory(gdb)

activo_test_program(sharing_tests sharing/sharing_test.cpp)
target_compile_definitions(sharing_tests PRIVATE "ACTIVO_DETAIL_SYNC=\"sharing/sync.hpp\"")

activo_test("includes point to lower layers" ${CMAKE_COMMAND} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
            -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)

activo_test("the kernel names no feature" ${CMAKE_COMMAND} -DINCLUDE=${PROJECT_SOURCE_DIR}/include
            -P ${CMAKE_CURRENT_SOURCE_DIR}/kernel_names.cmake)
activo_test("the README's program holds no feature that it does not use" ${CMAKE_COMMAND}
            -DSOURCE=${PROJECT_SOURCE_DIR} -DCXX=${CMAKE_CXX_COMPILER} -DNM=${CMAKE_NM}
            -DWORK=${CMAKE_CURRENT_BINARY_DIR}/unused_features
            -P ${CMAKE_CURRENT_SOURCE_DIR}/unused_features.cmake)

# Each public header must compile alone. The programs of the docs begin with activo.hpp and mq.hpp.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/activo/*.hpp)
add_library(headers_alone OBJECT)
target_link_libraries(headers_alone PRIVATE activo::activo)
list(REMOVE_ITEM headers activo/activo.hpp activo/asio.hpp activo/coroutine.hpp activo/src.hpp)
foreach(header ${headers})
  file(GENERATE OUTPUT alone/${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(headers_alone PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/alone/${header}.cpp)
endforeach()

# Builds and runs one of a page's programs. `part` counts from 1.
function(activo_docs_program name page part)
  if((name MATCHES "^(transactions|README_3)$" AND NOT TARGET activo::sqlite)
     OR (name STREQUAL "asio" AND NOT asio_include)
     OR (name STREQUAL "upload_library" AND NOT TARGET activo::upload))
    return()
  endif()
  set(needs_cxx20 "^(asio|coroutines|guide|recipes|README_2)$")
  if(name MATCHES "${needs_cxx20}" AND NOT cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    return()
  endif()
  add_custom_command(OUTPUT docs/${name}.cpp DEPENDS ${page} docs.cmake
                     COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DPART=${part} -DPROGRAM=docs/${name}.cpp
                             -P ${CMAKE_CURRENT_SOURCE_DIR}/docs.cmake)
  add_executable(docs_${name} docs/${name}.cpp)
  target_compile_options(docs_${name} PRIVATE -UNDEBUG -Wno-unused -Wno-shadow)
  if(name STREQUAL "upload_library")
    target_link_libraries(docs_${name} PRIVATE activo::upload) # Header-only, as the tools have it.
  else()
    target_link_libraries(docs_${name} PRIVATE ${compiled})
  endif()
  if(name STREQUAL "asio")
    target_include_directories(docs_${name} SYSTEM PRIVATE ${asio_include})
  endif()
  if(name MATCHES "${needs_cxx20}")
    target_compile_features(docs_${name} PRIVATE cxx_std_20)
  elseif(name MATCHES "^(transactions|README_3)$")
    target_link_libraries(docs_${name} PRIVATE activo::sqlite)
  endif()
  activo_test("docs: ${name}" docs_${name})
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page ${pages})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(STRINGS ${page} blocks REGEX "^```cpp$")
  file(STRINGS ${page} mains REGEX "^int main\\(")
  list(LENGTH mains programs)
  get_filename_component(name ${page} NAME_WE)
  if(blocks)
    activo_docs_program(${name} ${page} 1)
  endif()
  if(programs GREATER 1)
    foreach(part RANGE 2 ${programs})
      activo_docs_program(${name}_${part} ${page} ${part})
    endforeach()
  endif()
endforeach()

# The tests build these themselves. The target gives clang-tidy their flags.
add_library(package_user OBJECT EXCLUDE_FROM_ALL package/user.cpp package/compiled/main.cpp
                                                 package/compiled/relay.cpp)
target_link_libraries(package_user PRIVATE activo::activo)

if(TARGET activo::upload)
  add_library(package_uploader OBJECT EXCLUDE_FROM_ALL package/upload/user.cpp)
  target_link_libraries(package_uploader PRIVATE activo::upload)
  activo_test("package: activo::upload" ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
              -DCXX=${CMAKE_CXX_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/package/upload/check.cmake)
  set_tests_properties("package: activo::upload" PROPERTIES TIMEOUT 240) # It builds it both ways.
endif()

if(TARGET activo-queue AND ACTIVO_INSTALL)
  activo_test("package: the tools" ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR}
              -DWORK=${CMAKE_CURRENT_BINARY_DIR}/package/tools -DVERSION=${PROJECT_VERSION}
              -P ${CMAKE_CURRENT_SOURCE_DIR}/package/tools.cmake)
endif()

set(ways find_package add_subdirectory FetchContent plain)
activo_needs(has_pkg_config "the pkg-config test" PkgConfig)
if(has_pkg_config)
  list(APPEND ways pkg-config)
endif()
foreach(how ${ways})
  activo_test("package: ${how}" ${CMAKE_COMMAND} -DHOW=${how} -DSOURCE=${PROJECT_SOURCE_DIR}
              -DWORK=${CMAKE_CURRENT_BINARY_DIR}/package/${how} -DCXX=${CMAKE_CXX_COMPILER}
              -DPKG_CONFIG=${PKG_CONFIG_EXECUTABLE}
              -P ${CMAKE_CURRENT_SOURCE_DIR}/package/check.cmake)
endforeach()
foreach(how find_package FetchContent)
  activo_test("package: activo::compiled by ${how}" ${CMAKE_COMMAND} -DHOW=${how}
              -DSOURCE=${PROJECT_SOURCE_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/package/compiled_${how}
              -DCXX=${CMAKE_CXX_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/package/compiled/check.cmake)
endforeach()
