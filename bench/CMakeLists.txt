activo_needs(has_benchmark "the benchmarks" benchmark)
if(NOT has_benchmark OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

# The peers are slow to compile, so only `--target benchmarks` builds these.
add_library(harness OBJECT EXCLUDE_FROM_ALL harness.cpp)
target_link_libraries(harness PUBLIC activo::activo benchmark::benchmark)
add_executable(benchmarks EXCLUDE_FROM_ALL activo.cpp load.cpp talking_activo.cpp textbook.cpp)
target_link_libraries(benchmarks PRIVATE harness)

# A program of its own, since it alone is C++20.
add_executable(feature_benchmarks EXCLUDE_FROM_ALL features_activo.cpp waiting.cpp)
target_compile_features(feature_benchmarks PRIVATE cxx_std_20)
target_link_libraries(feature_benchmarks PRIVATE harness)
add_dependencies(benchmarks feature_benchmarks)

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
  target_sources(benchmarks PRIVATE talking_asio.cpp)
  target_sources(feature_benchmarks PRIVATE features_asio.cpp bank_server.cpp)
  target_include_directories(feature_benchmarks PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang") # Asio 1.22 looks only for its experimental coroutines.
    target_compile_definitions(feature_benchmarks PRIVATE ASIO_HAS_CO_AWAIT ASIO_HAS_STD_COROUTINE)
  endif()
  target_include_directories(feature_benchmarks SYSTEM PRIVATE ${asio_include})
  # The report compiles these itself. The targets give clang-tidy their flags.
  add_library(asio_account OBJECT EXCLUDE_FROM_ALL compile/asio_account.cpp)
  add_library(only_call OBJECT EXCLUDE_FROM_ALL compile/only_call.cpp)
  target_link_libraries(only_call PRIVATE activo::activo)
endif()
activo_peer(caf caf/all.hpp caf_core)
activo_peer(moodycamel concurrentqueue/blockingconcurrentqueue.h)
activo_peer(tbb oneapi/tbb/flow_graph.h tbb)

if(TARGET activo-upload)
  target_sources(benchmarks PRIVATE upload.cpp)
  target_link_libraries(benchmarks PRIVATE upload_insides)
  add_dependencies(benchmarks activo-upload)
endif()

if(TARGET activo::sqlite AND TARGET activo::postgres AND postgres_bin)
  target_sources(benchmarks PRIVATE queues.cpp long_queues.cpp)
  target_include_directories(benchmarks PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(benchmarks PRIVATE ACTIVO_POSTGRES_BIN="${postgres_bin}"
                             ACTIVO_STORED="${PROJECT_SOURCE_DIR}/tests/released/0.1.0/stored")
  target_link_libraries(benchmarks PRIVATE activo::sqlite activo::postgres)
else()
  message(STATUS "activo: leaving out the queue benchmarks; they need SQLite and PostgreSQL")
endif()
