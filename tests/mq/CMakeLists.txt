target_sources(system_tests PRIVATE memory_test.cpp partition_test.cpp processor_test.cpp
                                    refusals_test.cpp requester_test.cpp scheduler_test.cpp
                                    simulation_test.cpp)
if(NOT TARGET activo::sqlite OR NOT TARGET activo::postgres OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(STATUS "activo: leaving out the databases' tests; they need Linux, SQLite and libpq")
  return()
endif()

add_executable(mq_worker worker.cpp)
target_link_libraries(mq_worker PRIVATE ${compiled} activo::sqlite activo::postgres)
if(ACTIVO_SANITIZE)
  target_compile_definitions(mq_worker PRIVATE ACTIVO_SANITIZED)
  target_compile_definitions(system_tests PRIVATE ACTIVO_SANITIZED)
endif()

target_sources(system_tests PRIVATE signals_test.cpp sqlite_test.cpp sqlite_changes_test.cpp
                                    sqlite_cost_test.cpp sqlite_migration_test.cpp
                                    sqlite_guest_test.cpp sqlite_neighbours_test.cpp
                                    sqlite_shared_test.cpp sqlite_space_test.cpp)
target_link_libraries(system_tests PRIVATE activo::sqlite activo::postgres)
target_compile_definitions(system_tests PRIVATE ACTIVO_MQ_WORKER="$<TARGET_FILE:mq_worker>"
                           ACTIVO_RELEASED="${PROJECT_SOURCE_DIR}/tests/released"
                           ACTIVO_DOCS="${PROJECT_SOURCE_DIR}/docs")

if(postgres_bin)
  target_sources(system_tests PRIVATE postgres_test.cpp postgres_changes_test.cpp
                                      postgres_copies_test.cpp postgres_cost_test.cpp
                                      postgres_guest_test.cpp postgres_migration_test.cpp
                                      postgres_reader_test.cpp postgres_rules_test.cpp
                                      postgres_snapshots_test.cpp
                                      postgres_transactions_test.cpp)
  target_compile_definitions(system_tests PRIVATE ACTIVO_POSTGRES_BIN="${postgres_bin}")
else()
  file(APPEND ${skipped} "Skipped: the \"postgres:\" tests, which need a PostgreSQL server. "
                         "./run test --all installs it.\n")
endif()

find_program(pgbouncer pgbouncer PATHS /usr/sbin)
if(postgres_bin AND pgbouncer)
  target_sources(system_tests PRIVATE pgbouncer_test.cpp)
  target_compile_definitions(system_tests PRIVATE ACTIVO_PGBOUNCER="${pgbouncer}")
else()
  file(APPEND ${skipped} "Skipped: the tests through PgBouncer. ./run test --all installs it.\n")
endif()

if(TARGET activo-jobs)
  target_sources(system_tests PRIVATE jobs_test.cpp queue_tool_test.cpp)
  target_compile_definitions(system_tests PRIVATE ACTIVO_JOBS="$<TARGET_FILE:activo-jobs>"
                                                  ACTIVO_QUEUE="$<TARGET_FILE:activo-queue>")
endif()

if(TARGET worker AND postgres_bin)
  target_sources(system_tests PRIVATE worker_example_test.cpp)
  target_compile_definitions(system_tests PRIVATE ACTIVO_WORKER_EXAMPLE="$<TARGET_FILE:worker>")
endif()
