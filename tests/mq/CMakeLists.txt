target_sources(system_tests PRIVATE memory_test.cpp requester_test.cpp)
if(NOT TARGET activo::sqlite OR NOT TARGET activo::postgres OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(STATUS "activo: leaving out the databases' tests; they need Linux, SQLite and libpq")
  return()
endif()

add_executable(mq_worker worker.cpp)
target_link_libraries(mq_worker PRIVATE activo::sqlite activo::postgres)
if(ACTIVO_SANITIZE)
  target_compile_definitions(mq_worker PRIVATE ACTIVO_SANITIZED)
  target_compile_definitions(system_tests PRIVATE ACTIVO_SANITIZED)
endif()

target_sources(system_tests PRIVATE signals_test.cpp sqlite_test.cpp sqlite_changes_test.cpp)
target_link_libraries(system_tests PRIVATE activo::sqlite activo::postgres)
target_compile_definitions(system_tests PRIVATE ACTIVO_MQ_WORKER="$<TARGET_FILE:mq_worker>")

if(postgres_bin)
  target_sources(system_tests PRIVATE postgres_test.cpp postgres_changes_test.cpp)
  target_compile_definitions(system_tests PRIVATE ACTIVO_POSTGRES_BIN="${postgres_bin}")
else()
  file(APPEND ${skipped} "Skipped: the \"postgres:\" tests, which need a PostgreSQL server. "
                         "./run test --all installs it.\n")
endif()

if(TARGET activo-jobs)
  target_sources(system_tests PRIVATE jobs_test.cpp)
  target_compile_definitions(system_tests PRIVATE ACTIVO_JOBS="$<TARGET_FILE:activo-jobs>")
endif()
