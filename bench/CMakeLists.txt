activo_needs(has_benchmark "the benchmarks" benchmark)
if(NOT has_benchmark OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# The peers are slow to compile, so only `--target benchmarks` builds these.
add_executable(benchmarks EXCLUDE_FROM_ALL activo.cpp harness.cpp textbook.cpp)
target_link_libraries(benchmarks PRIVATE activo::activo benchmark::benchmark)

# Adds PEER.cpp if its header is there. Further arguments are its libraries.
function(activo_peer peer header)
  find_path(${peer}_include ${header})
  if(NOT ${peer}_include)
    message(STATUS "activo: leaving out the ${peer} benchmarks; not found: ${header}")
    return()
  endif()
  target_sources(benchmarks PRIVATE ${peer}.cpp)
  target_include_directories(benchmarks SYSTEM PRIVATE ${${peer}_include})
  target_link_libraries(benchmarks PRIVATE ${ARGN})
endfunction()

activo_peer(asio asio.hpp)
if(asio_include)
  # The report compiles this itself. The target gives clang-tidy its flags.
  add_library(asio_account OBJECT EXCLUDE_FROM_ALL compile/asio_account.cpp)
endif()
activo_peer(caf caf/all.hpp caf_core)
activo_peer(moodycamel concurrentqueue/blockingconcurrentqueue.h)
activo_peer(tbb oneapi/tbb/flow_graph.h tbb)

if(TARGET activo-upload)
  target_sources(benchmarks PRIVATE upload.cpp)
  target_link_libraries(benchmarks PRIVATE upload)
  add_dependencies(benchmarks activo-upload)
endif()

if(TARGET activo::sqlite AND TARGET activo::postgres AND postgres_bin)
  target_sources(benchmarks PRIVATE queues.cpp)
  target_include_directories(benchmarks PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(benchmarks PRIVATE ACTIVO_POSTGRES_BIN="${postgres_bin}")
  target_link_libraries(benchmarks PRIVATE activo::sqlite activo::postgres)
else()
  message(STATUS "activo: leaving out the queue benchmarks; they need SQLite and PostgreSQL")
endif()
