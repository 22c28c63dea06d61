if(TARGET activo-jobs)
  target_sources(system_tests PRIVATE 0.1.0/formats_test.cpp 0.1.0/tools_test.cpp
                 0.2.0/formats_test.cpp 0.2.0/queue_tool_test.cpp 0.2.0/tools_test.cpp)
  if(postgres_bin)
    target_sources(system_tests PRIVATE 0.1.0/postgres_test.cpp 0.2.0/postgres_test.cpp)
  endif()
  if(has_tus_server)
    target_sources(system_tests PRIVATE 0.1.0/tus_test.cpp 0.2.0/tus_test.cpp)
  endif()
endif()

# The programs below check names and results, so one build of them is enough.
if(ACTIVO_SANITIZE)
  return()
endif()

# Programs as a user would write them.
function(released_program version name)
  add_executable(released_${version}_${name} ${version}/${name}.cpp)
  target_link_libraries(released_${version}_${name} PRIVATE activo::activo ${ARGN})
  activo_test("released: ${name} of ${version}" released_${version}_${name})
endfunction()

foreach(version 0.1.0 0.2.0)
  released_program(${version} core)
  if(cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    released_program(${version} coroutines)
    target_compile_features(released_${version}_coroutines PRIVATE cxx_std_20)
  endif()
endforeach()
if(TARGET activo::upload)
  released_program(0.2.0 upload activo::upload)
endif()
if(NOT TARGET activo-jobs)
  return()
endif()
released_program(0.1.0 queues activo::sqlite activo::postgres)
released_program(0.2.0 queues activo::sqlite)

# These are run only by make.sh, against their release. The targets give clang-tidy its flags.
add_library(released_0.1.0_writer OBJECT EXCLUDE_FROM_ALL 0.1.0/stored/write_queues.cpp)
target_link_libraries(released_0.1.0_writer PRIVATE activo::sqlite activo::postgres)
add_library(released_0.2.0_writer OBJECT EXCLUDE_FROM_ALL 0.2.0/stored/write_additions.cpp)
target_link_libraries(released_0.2.0_writer PRIVATE activo::sqlite activo::postgres)
